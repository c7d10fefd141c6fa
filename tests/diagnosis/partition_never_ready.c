// A partition that is never marked ready is a deadlock, and the report says what kind of operation waits.
// ranks: 2
// fails: deadlock
// fails: a partitioned operation
#include "check.h"

int main(void) {
    MPI_Request request;
    int data[2] = {0};
    start();
    if (rank == 0) MPI_Psend_init(data, 2, 1, MPI_INT, 1, 0, WORLD, MPI_INFO_NULL, &request);
    else MPI_Precv_init(data, 2, 1, MPI_INT, 0, 0, WORLD, MPI_INFO_NULL, &request);
    MPI_Start(&request);
    if (rank == 0) MPI_Pready(0, request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    return MPI_Finalize();
}
