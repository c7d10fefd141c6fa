// --check names a message that nobody received.
// ranks: 2
// mpiexec: --check
// fails: a message from rank 0 with tag 7 on MPI_COMM_WORLD was never received
#include "check.h"

int main(void) {
    MPI_Request request;
    start();
    if (rank == 0) {
        MPI_Isend(&size, 1, MPI_INT, 1, 7, WORLD, &request);
        MPI_Request_free(&request);
    } else {
        MPI_Probe(0, 7, WORLD, MPI_STATUS_IGNORE);
    }
    return MPI_Finalize();
}
