// Collective calls that differ, and yet return, are found at MPI_Finalize.
// ranks: 2
// fails: collective calls on MPI_COMM_WORLD differ
// fails: called MPI_Bcast with root 0
// fails: called MPI_Bcast with root 1
#include "check.h"

int main(void) {
    start();
    MPI_Bcast(&size, 1, MPI_INT, rank, WORLD);
    MPI_Finalize();
}
