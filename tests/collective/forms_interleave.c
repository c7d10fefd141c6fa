// A nonblocking call may come before a blocking one on one rank and after it on another, as on other libraries.
// ranks: 2 3
#include "check.h"

int main(void) {
    int sum = 0, one = 1, done = 0;
    MPI_Request request;
    start();
    if (rank > 0) MPI_Barrier(WORLD);
    MPI_Iallreduce(&one, &sum, 1, MPI_INT, MPI_SUM, WORLD, &request);
    if (rank == 0) {
        MPI_Test(&request, &done, MPI_STATUS_IGNORE);
        MPI_Barrier(WORLD);
    }
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK(!done && sum == size);
    return MPI_Finalize();
}
