// --check lists the objects that were never freed, and fails on a request that was never completed.
// ranks: 1
// mpiexec: --check
// fails: never freed: 2 communicators, 1 datatype, 1 persistent request
// fails: requests were started and never completed: 1
#include "check.h"

int main(void) {
    MPI_Comm comm;
    MPI_Datatype type;
    MPI_Request request;
    start();
    MPI_Type_create_f90_integer(5, &(MPI_Datatype){MPI_DATATYPE_NULL});
    for (int i = 0; i < 3; i++) MPI_Comm_dup(WORLD, &comm);
    MPI_Comm_free(&comm);
    MPI_Type_contiguous(2, MPI_INT, &type);
    MPI_Recv_init(&size, 1, MPI_INT, 0, 0, WORLD, &request);
    MPI_Irecv(&size, 1, MPI_INT, 0, 0, WORLD, &request);
    MPI_Finalize();
}
