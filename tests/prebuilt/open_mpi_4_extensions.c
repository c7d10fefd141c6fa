// Open MPI 4's names for the persistent collectives work.
// ranks: 3
// abis: openmpi
#include <mpi-ext.h>

#include "check.h"

int main(void) {
    int one = 1, sum = 0;
    MPI_Request requests[2];
    MPI_Init(NULL, NULL);
    MPIX_Allreduce_init(&one, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD, MPI_INFO_NULL, &requests[0]);
    PMPIX_Barrier_init(MPI_COMM_WORLD, MPI_INFO_NULL, &requests[1]);
    MPI_Startall(2, requests);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    CHECK(sum == 3 && !MPI_Request_free(&requests[0]) && !MPI_Request_free(&requests[1]));
    return MPI_Finalize();
}
