// A communicator's first long collective call is named in a report, although it begins by setting up a board.
// ranks: 2
// abis: standard
// fails: rank 0 called MPI_Allreduce with MPI_SUM, but rank 1 called MPI_Barrier
#include "check.h"

int main(void) {
    int words[100] = {0};
    start();
    if (rank == 0) MPI_Allreduce(MPI_IN_PLACE, words, 100, MPI_INT, MPI_SUM, WORLD);
    else MPI_Barrier(WORLD);
    MPI_Finalize();
}
