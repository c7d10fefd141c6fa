// A revocation reaches everyone, even if its author dies after telling just one rank, which frees the communicator.
// ranks: 3
// mpiexec: --with-ft ulfm
#include "survive.h"

int main(void) {
    MPI_Comm comm;
    MPI_Request request;
    int revoker = getpid();
    start_surviving();
    MPI_Comm_dup(WORLD, &comm);
    MPI_Bcast(&revoker, 1, MPI_INT, 0, WORLD);
    if (rank == 0) {
        /* Rank 2 takes nothing in from here on, so the revocation is stuck behind these. */
        MPI_Recv(NULL, 0, MPI_INT, 2, 0, WORLD, MPI_STATUS_IGNORE);
        for (int i = 0; i < 5000; i++) MPI_Isend(NULL, 0, MPI_INT, 2, 0, WORLD, &request);
        MPIX_Comm_revoke(comm);
        MPI_Recv(NULL, 0, MPI_INT, 1, 0, WORLD, MPI_STATUS_IGNORE);
        die();
    }
    if (rank == 2) {
        MPI_Send(NULL, 0, MPI_INT, 0, 0, WORLD);
        while (kill(revoker, 0) == 0) usleep(1000);
    }
    CHECK_FAILS(MPIX_ERR_REVOKED, MPI_Recv(NULL, 0, MPI_INT, 3 - rank, 0, comm, MPI_STATUS_IGNORE));
    CHECK_OK(MPI_Comm_free(&comm));
    if (rank == 1) MPI_Send(NULL, 0, MPI_INT, 0, 0, WORLD);
    return finish_with(2);
}
