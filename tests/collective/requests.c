// Persistent collectives read fresh data and start in any order; an active collective is neither freed nor cancelled.
// ranks: 3
#include "check.h"

int main(void) {
    int mine = -1, sum, most, all[3], meanwhile;
    MPI_Request requests[3];
    start();
    return_errors();
    MPI_Allreduce_init(&mine, &sum, 1, MPI_INT, MPI_SUM, WORLD, MPI_INFO_NULL, &requests[0]);
    MPI_Allreduce_init(&mine, &most, 1, MPI_INT, MPI_MAX, WORLD, MPI_INFO_NULL, &requests[1]);
    MPI_Allgather_init(&mine, 1, MPI_INT, all, 1, MPI_INT, WORLD, MPI_INFO_NULL, &requests[2]);
    for (int round = 0; round < 20; round++) {
        mine = 10 * round + rank, meanwhile = rank ? -1 : round;
        for (int i = 0; i < 3; i++) MPI_Start(&requests[(i + rank) % 3]);
        MPI_Bcast(&meanwhile, 1, MPI_INT, 0, WORLD);
        for (int i = 0; i < 3; i++) MPI_Wait(&requests[i], MPI_STATUS_IGNORE);
        CHECK(meanwhile == round && sum == 30 * round + 3 && most == 10 * round + 2 && all[1] == 10 * round + 1);
    }
    for (int i = 0; i < 3; i++) CHECK(MPI_Request_free(&requests[i]) == MPI_SUCCESS);

    /* The last rank enters late, so that the barrier cannot have ended on rank 0. */
    if (rank == 2) MPI_Recv(NULL, 0, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE);
    MPI_Ibarrier(WORLD, requests);
    CHECK_FAILS(MPI_ERR_REQUEST, MPI_Cancel(requests));
    if (rank == 0) CHECK_FAILS(MPI_ERR_REQUEST, MPI_Request_free(requests)), MPI_Send(NULL, 0, MPI_INT, 2, 0, WORLD);
    CHECK(requests[0] != MPI_REQUEST_NULL && MPI_Wait(requests, MPI_STATUS_IGNORE) == MPI_SUCCESS);
    return MPI_Finalize();
}
