// The profile is shown after an abort, in every ABI, with the call in which the other rank was ended.
// ranks: 2
// mpiexec: --profile
// fails: mpiexec: 2 ranks ran for
// fails:   MPI_Sendrecv
// fails:   MPI_Abort
#include "check.h"

#include <signal.h>

int main(int argc, char **argv) {
    int word = 0;
    start();
    if (rank == 1) MPI_Sendrecv(&rank, 1, MPI_INT, 0, 5, &word, 1, MPI_INT, 0, 6, WORLD, MPI_STATUS_IGNORE);
    MPI_Recv(&word, 1, MPI_INT, 1, 5, WORLD, MPI_STATUS_IGNORE);
    if (argc > 1) raise(SIGKILL);
    return MPI_Abort(WORLD, 9);
}
