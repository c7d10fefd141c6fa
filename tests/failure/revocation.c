// Revoking ends what waits on a communicator and what comes later, and needs no failure and no option of mpiexec.
// ranks: 4
#include "survive.h"

static char large[1 << 20];

int main(void) {
    MPI_Comm comm, late;
    MPI_Request request;
    int revoked, flag = ~(1 << 8);
    start_surviving();
    MPI_Comm_dup(WORLD, &comm);
    for (int warming = 0; warming < 20; warming++) CHECK_OK(MPI_Barrier(comm));
    MPI_Irecv(NULL, 0, MPI_INT, MPI_ANY_SOURCE, 5, comm, &request);
    MPIX_Comm_is_revoked(comm, &revoked);
    CHECK(!revoked);
    MPI_Barrier(WORLD);

    if (rank == 0) usleep(20000), CHECK_OK(MPIX_Comm_revoke(comm));
    if (rank == 1) CHECK_FAILS(MPIX_ERR_REVOKED, MPI_Send(large, sizeof large, MPI_CHAR, 0, 0, comm));
    if (rank == 2) CHECK_FAILS(MPIX_ERR_REVOKED, MPI_Probe(0, 0, comm, MPI_STATUS_IGNORE));
    CHECK_FAILS(MPIX_ERR_REVOKED, MPI_Barrier(comm));
    CHECK_FAILS(MPIX_ERR_REVOKED, MPI_Wait(&request, MPI_STATUS_IGNORE));
    CHECK_FAILS(MPIX_ERR_REVOKED, MPI_Send(NULL, 0, MPI_INT, 0, 0, comm));
    CHECK_FAILS(MPIX_ERR_REVOKED, MPI_Recv(NULL, 0, MPI_INT, 0, 0, comm, MPI_STATUS_IGNORE));
    CHECK_FAILS(MPIX_ERR_REVOKED, MPI_Comm_dup(comm, &late));
    MPIX_Comm_is_revoked(comm, &revoked);
    CHECK(revoked);
    CHECK_OK(MPIX_Comm_agree(comm, &flag));
    CHECK(flag == ~(1 << 8));
    CHECK_OK(MPI_Comm_free(&comm));

    /* The news comes before the others have made the communicator. */
    if (rank == 0) MPI_Comm_dup(WORLD, &late), MPIX_Comm_revoke(late);
    CHECK_OK(MPI_Bcast(&flag, 1, MPI_INT, 0, WORLD));
    if (rank != 0) MPI_Comm_dup(WORLD, &late);
    CHECK_FAILS(MPIX_ERR_REVOKED, MPI_Recv(NULL, 0, MPI_INT, 0, 0, late, MPI_STATUS_IGNORE));

    CHECK_OK(MPIX_Comm_agree(WORLD, &flag));
    CHECK_OK(MPIX_Comm_revoke(WORLD));
    return finish_with(4);
}
