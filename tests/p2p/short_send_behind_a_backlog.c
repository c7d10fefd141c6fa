// Long messages that wait for their receives do not use up the room for short ones.
// ranks: 2
// env: FERRY_UNEXPECTED_LIMIT=1M
#include "check.h"

enum { LONG_ONES = 40, BYTES = 50000, SHORT_ONES = 100 };

int main(void) {
    static char data[2][BYTES];
    MPI_Request sends[LONG_ONES];
    start();
    for (int i = 0; i < LONG_ONES; i++) MPI_Isend(data[0], BYTES, MPI_CHAR, !rank, 1, WORLD, &sends[i]);
    for (int i = 0; i < 3; i++) MPI_Sendrecv(NULL, 0, MPI_INT, !rank, 2, NULL, 0, MPI_INT, !rank, 2, WORLD, MPI_STATUS_IGNORE);
    for (int i = 0; i < SHORT_ONES; i++) MPI_Send(data[0], 40 * i, MPI_CHAR, !rank, 0, WORLD);
    for (int i = 0; i < SHORT_ONES + LONG_ONES; i++) {
        MPI_Status status;
        MPI_Recv(data[1], BYTES, MPI_CHAR, !rank, i >= SHORT_ONES, WORLD, &status);
        CHECK(count_in(&status, MPI_CHAR) == (i < SHORT_ONES ? 40 * i : BYTES));
    }
    MPI_Waitall(LONG_ONES, sends, MPI_STATUSES_IGNORE);
    return MPI_Finalize();
}
