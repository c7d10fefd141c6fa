// A collective call returns an error if a message is too short or too long, or if operations differ on a board.
// ranks: 2
#include "check.h"

int main(void) {
    int words[4] = {0};
    start();
    return_errors();
    CHECK_FAILS(rank ? MPI_ERR_NOT_SAME : MPI_SUCCESS, MPI_Bcast(words, rank ? 4 : 2, MPI_INT, 0, WORLD));
    CHECK_FAILS(rank ? MPI_ERR_TRUNCATE : MPI_SUCCESS, MPI_Bcast(words, rank ? 2 : 4, MPI_INT, 0, WORLD));
    for (int i = 0; i < 20; i++) MPI_Barrier(WORLD);
    CHECK_FAILS(MPI_ERR_NOT_SAME, MPI_Allreduce(MPI_IN_PLACE, words, 1, MPI_INT, rank ? MPI_SUM : MPI_MAX, WORLD));
    CHECK(MPI_Finalize() == MPI_SUCCESS);
}
