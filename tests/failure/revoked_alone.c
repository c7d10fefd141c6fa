// A revoked communicator also refuses the calls that would send nothing.
// ranks: 1
#include "check.h"
#include <mpi-ext.h>

int main(void) {
    MPI_Comm comm;
    start();
    return_errors();
    MPI_Comm_dup(WORLD, &comm);
    MPIX_Comm_revoke(comm);
    CHECK_FAILS(MPIX_ERR_REVOKED, MPI_Barrier(comm));
    CHECK_FAILS(MPIX_ERR_REVOKED, MPI_Send(NULL, 0, MPI_BYTE, MPI_PROC_NULL, 0, comm));
    CHECK_FAILS(MPIX_ERR_REVOKED, MPI_Recv(NULL, 0, MPI_BYTE, MPI_PROC_NULL, 0, comm, MPI_STATUS_IGNORE));
    CHECK(MPI_Send(NULL, 0, MPI_BYTE, MPI_PROC_NULL, 0, WORLD) == MPI_SUCCESS);
    MPI_Comm_free(&comm);
    return MPI_Finalize();
}
