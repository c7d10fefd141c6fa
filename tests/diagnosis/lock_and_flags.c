// Waits that involve no message are explained too: for a window's lock, and in a collective call on a board.
// ranks: 3
// abis: standard
// fails: ranks 0-1: in MPI_Barrier
// fails: takes part in MPI_Barrier on MPI_COMM_WORLD
// fails: rank 2: in MPI_Win_lock
// fails: asks for a window's lock at rank 0
#include "check.h"

int main(void) {
    int *base;
    MPI_Win window;
    start();
    MPI_Win_allocate(sizeof *base, 1, MPI_INFO_NULL, WORLD, &base, &window);
    if (rank == 0) MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window);
    for (int i = 0; i < 20; i++) MPI_Barrier(WORLD);
    if (rank == 2) MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window);
    MPI_Barrier(WORLD);
    MPI_Finalize();
}
