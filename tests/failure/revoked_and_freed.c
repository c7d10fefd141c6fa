// A communicator that is revoked and freed leaves no memory behind, whoever revokes it and whenever the news comes.
// ranks: 3
// mpiexec: --with-ft ulfm
#include "survive.h"

#include <malloc.h>

enum { STRETCHES = 8, ROUNDS = 1024 };

static void revoke_and_free(int rounds) {
    for (int round = 0; round < rounds; round++) {
        MPI_Comm comm;
        CHECK_OK(MPI_Comm_dup(WORLD, &comm));
        MPI_Send(&round, 1, MPI_INT, (rank + 1) % size, 0, comm);
        if (round % size == rank || round % 5 == 0) CHECK_OK(MPIX_Comm_revoke(comm));
        if (round % 2) CHECK_FAILS(MPIX_ERR_REVOKED, MPI_Recv(NULL, 0, MPI_INT, rank, 1, comm, MPI_STATUS_IGNORE));
        CHECK_OK(MPI_Comm_free(&comm));
        if (round % 16 == 0) CHECK_OK(MPI_Barrier(WORLD));
    }
}

static long allocated(void) { return mallinfo2().uordblks + mallinfo2().hblkhd; }

int main(void) {
    start_surviving();
    // A table doubles a few times before it settles, at moments that depend on timing. A leak grows in every stretch.
    int quiet_stretches = 0;
    for (int stretch = 0; stretch < STRETCHES; stretch++) {
        long before = allocated();
        revoke_and_free(ROUNDS);
        quiet_stretches += allocated() - before < 16 * ROUNDS;
    }
    CHECK(quiet_stretches > 0);
    return finish_with(size);
}
