// A rank's death ends the continuations that wait for it, and gives back the requests that are still pending.
// ranks: 2
// mpiexec: --with-ft ulfm
#include <signal.h>

#include "counted.h"

int main(void) {
    start();
    return_errors();
    int values[3];
    if (rank == 1) {
        MPI_Recv(values, 1, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE);
        raise(SIGKILL);
    }
    Counter kept = {0}, given_up = {0};
    MPI_Request queue = started(0, 0, MPI_INFO_NULL), both[2], any;
    MPI_Status statuses[2];
    MPI_Irecv(&values[0], 1, MPI_INT, 0, 0, WORLD, &both[0]);
    MPI_Irecv(&values[1], 1, MPI_INT, 1, 0, WORLD, &both[1]);
    MPI_Irecv(&values[2], 1, MPI_INT, MPI_ANY_SOURCE, 1, WORLD, &any);
    MPIX_Continueall(2, both, counted, &kept, MPIX_CONT_INVOKE_FAILED, statuses, queue);
    MPIX_Continue(&any, counted, &given_up, MPIX_CONT_INVOKE_FAILED | MPIX_CONT_REQUESTS_FREE, MPI_STATUS_IGNORE, queue);
    make_progress();
    MPI_Send(&rank, 1, MPI_INT, 1, 0, WORLD);
    CHECK(MPI_Wait(&queue, MPI_STATUS_IGNORE) == MPI_SUCCESS);
    CHECK(kept.code == MPIX_ERR_PROC_FAILED && given_up.code == MPIX_ERR_PROC_FAILED);
    CHECK(statuses[0].MPI_ERROR == MPI_ERR_PENDING && statuses[1].MPI_ERROR == MPIX_ERR_PROC_FAILED);
    MPI_Send(&size, 1, MPI_INT, 0, 0, WORLD);
    CHECK(MPI_Wait(&both[0], MPI_STATUS_IGNORE) == MPI_SUCCESS && values[0] == 2 && kept.calls == 1);
    MPI_Request_free(&queue);
    return MPI_Finalize();
}
