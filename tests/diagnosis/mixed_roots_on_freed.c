// A mismatch is still found at MPI_Finalize when its communicator has been freed.
// ranks: 2
// abis: standard
// fails: collective calls on a freed communicator differ
// fails: called MPI_Gather with root 0
// fails: called MPI_Gather with root 1
#include "check.h"

int main(void) {
    MPI_Comm comm;
    start();
    MPI_Comm_dup(WORLD, &comm);
    MPI_Gather(&rank, 1, MPI_INT, NULL, 0, MPI_INT, !rank, comm);
    MPI_Comm_free(&comm);
    MPI_Finalize();
}
