// A communicator that is revoked and freed leaves no memory behind, whoever revokes it and whenever the news comes.
// ranks: 3
// mpiexec: --with-ft ulfm
#include "survive.h"

#include <malloc.h>

enum { WARM_UP = 1024, ROUNDS = 4096 };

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
    revoke_and_free(WARM_UP);
    long before = allocated();
    revoke_and_free(ROUNDS);
    CHECK(allocated() - before < 64 * ROUNDS);
    return finish_with(size);
}
