// A job that tolerates no failure may revoke too, and that leaves no memory behind.
// ranks: 2
#include "check.h"

#include <malloc.h>
#include <mpi-ext.h>

enum { ROUNDS = 4096 };

static long allocated_after_rounds(void) {
    for (int round = 0; round < ROUNDS; round++) {
        MPI_Comm comm;
        MPI_Comm_dup(WORLD, &comm);
        if (rank == 0) MPIX_Comm_revoke(comm);
        MPI_Comm_free(&comm);
        MPI_Barrier(WORLD);
    }
    return mallinfo2().uordblks + mallinfo2().hblkhd;
}

int main(void) {
    start();
    long before = allocated_after_rounds();
    CHECK(allocated_after_rounds() - before < 64 * ROUNDS);
    return MPI_Finalize();
}
