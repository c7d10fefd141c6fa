// MPI_Waitall returns as soon as a death hits any kind of request, and leaves the others pending.
// ranks: 2
// mpiexec: --with-ft ulfm
#include "survive.h"

static int query(void *state, MPI_Status *status) { return MPI_SUCCESS; }
static int release(void *state) { return MPI_SUCCESS; }
static int cancel(void *state, int is_complete) { return MPI_SUCCESS; }

static void expect_interruption_by(MPI_Request *hit) {
    MPI_Request requests[3] = {[2] = *hit};
    MPI_Status statuses[3];
    CHECK_OK(MPI_Grequest_start(query, release, cancel, NULL, &requests[0]));
    CHECK_OK(MPI_Irecv(NULL, 0, MPI_INT, MPI_PROC_NULL, 0, WORLD, &requests[1]));
    CHECK_FAILS(MPI_ERR_IN_STATUS, MPI_Waitall(3, requests, statuses));
    CHECK(statuses[0].MPI_ERROR == MPI_ERR_PENDING && statuses[1].MPI_ERROR == MPI_SUCCESS);
    CHECK(statuses[2].MPI_ERROR == MPIX_ERR_PROC_FAILED);
    CHECK_OK(MPI_Grequest_complete(requests[0]));
    CHECK_OK(MPI_Wait(&requests[0], MPI_STATUS_IGNORE));
    *hit = requests[2];
}

int main(void) {
    MPI_Request collective, persistent, exchange;
    int out = 1, in[3];
    start_surviving();
    CHECK_OK(MPI_Allreduce_init(&out, &in[0], 1, MPI_INT, MPI_SUM, WORLD, MPI_INFO_NULL, &persistent));
    if (rank == 1) {
        CHECK_OK(MPI_Recv(NULL, 0, MPI_INT, 0, 1, WORLD, MPI_STATUS_IGNORE));
        die();
    }
    CHECK_OK(MPI_Start(&persistent));
    CHECK_OK(MPI_Iallreduce(&out, &in[1], 1, MPI_INT, MPI_SUM, WORLD, &collective));
    CHECK_OK(MPI_Isendrecv(&out, 1, MPI_INT, 1, 0, &in[2], 1, MPI_INT, 1, 0, WORLD, &exchange));
    CHECK_OK(MPI_Send(NULL, 0, MPI_INT, 1, 1, WORLD));
    expect_interruption_by(&collective);
    expect_interruption_by(&persistent);
    expect_interruption_by(&exchange);
    CHECK_OK(MPI_Request_free(&persistent));
    return finish_with(1);
}
