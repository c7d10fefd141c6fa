// Under --check, sends that work only because they are buffered deadlock.
// ranks: 2
// abis: standard
// mpiexec: --check
// fails: rank 0: in MPI_Send
// fails: no send is buffered
#include "check.h"

int main(void) {
    start();
    MPI_Send(&rank, 1, MPI_INT, !rank, 0, WORLD);
    MPI_Recv(&size, 1, MPI_INT, !rank, 0, WORLD, MPI_STATUS_IGNORE);
    MPI_Finalize();
}
