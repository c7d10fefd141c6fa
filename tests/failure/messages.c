// Messages to and from a dead rank fail, what it had sent still arrives, and wildcards wait for an acknowledgement.
// ranks: 3
// mpiexec: --with-ft ulfm
#include "survive.h"

enum { VICTIM = 2, LARGE = 1 << 20, GO = 9 };
static char large[LARGE];

static void with_the_dead(void) {
    int item = 0, found;
    MPI_Request request;
    MPI_Message message;
    CHECK_OK(MPI_Probe(VICTIM, 1, WORLD, MPI_STATUS_IGNORE));
    CHECK_OK(MPI_Recv(&item, 1, MPI_INT, VICTIM, 1, WORLD, MPI_STATUS_IGNORE));
    CHECK(item == VICTIM);
    CHECK_FAILS(MPIX_ERR_PROC_FAILED, MPI_Recv(large, LARGE, MPI_CHAR, VICTIM, 2, WORLD, MPI_STATUS_IGNORE));
    CHECK_FAILS(MPIX_ERR_PROC_FAILED, MPI_Recv(&item, 1, MPI_INT, VICTIM, 1, WORLD, MPI_STATUS_IGNORE));
    CHECK_FAILS(MPIX_ERR_PROC_FAILED, MPI_Send(&item, 1, MPI_INT, VICTIM, 0, WORLD));
    CHECK_FAILS(MPIX_ERR_PROC_FAILED, MPI_Ssend(&item, 1, MPI_INT, VICTIM, 0, WORLD));
    CHECK_FAILS(MPIX_ERR_PROC_FAILED,
                MPI_Sendrecv_replace(&item, 1, MPI_INT, VICTIM, 0, VICTIM, 0, WORLD, MPI_STATUS_IGNORE));
    CHECK_FAILS(MPIX_ERR_PROC_FAILED, MPI_Probe(VICTIM, MPI_ANY_TAG, WORLD, MPI_STATUS_IGNORE));
    CHECK_FAILS(MPIX_ERR_PROC_FAILED, MPI_Iprobe(VICTIM, 0, WORLD, &found, MPI_STATUS_IGNORE));
    CHECK_FAILS(MPIX_ERR_PROC_FAILED, MPI_Mprobe(VICTIM, 0, WORLD, &message, MPI_STATUS_IGNORE));
    CHECK_OK(MPI_Isend(&item, 1, MPI_INT, VICTIM, 0, WORLD, &request));
    CHECK_FAILS(MPIX_ERR_PROC_FAILED, MPI_Wait(&request, MPI_STATUS_IGNORE));
    CHECK(request == MPI_REQUEST_NULL);

    for (int sends = 0; sends < 2; sends++) {
        if (sends) CHECK_OK(MPI_Psend_init(large, 2, 10, MPI_CHAR, VICTIM, 0, WORLD, MPI_INFO_NULL, &request));
        else CHECK_OK(MPI_Precv_init(large, 2, 10, MPI_CHAR, VICTIM, 0, WORLD, MPI_INFO_NULL, &request));
        CHECK_OK(MPI_Start(&request));
        if (sends) CHECK_OK(MPI_Pready_range(0, 1, request));
        CHECK_FAILS(MPIX_ERR_PROC_FAILED, MPI_Wait(&request, MPI_STATUS_IGNORE));
        MPI_Request_free(&request);
    }
}

static void with_wildcards(MPI_Request *wildcard) {
    int item, done, index, acknowledged;
    MPI_Group group;
    MPI_Status status;
    CHECK_FAILS(MPIX_ERR_PROC_FAILED, MPI_Recv(&item, 1, MPI_INT, MPI_ANY_SOURCE, 7, WORLD, &status));
    CHECK_FAILS(MPIX_ERR_PROC_FAILED, MPI_Probe(MPI_ANY_SOURCE, 7, WORLD, &status));
    CHECK_FAILS(MPIX_ERR_PROC_FAILED_PENDING, MPI_Wait(wildcard, &status));
    CHECK_FAILS(MPIX_ERR_PROC_FAILED_PENDING, MPI_Waitany(1, wildcard, &index, &status));
    CHECK_FAILS(MPIX_ERR_PROC_FAILED_PENDING, MPI_Test(wildcard, &done, &status));
    CHECK(!done && index == 0);
    CHECK_FAILS(MPI_ERR_IN_STATUS, MPI_Testall(1, wildcard, &done, &status));
    CHECK(!done && status.MPI_ERROR == MPIX_ERR_PROC_FAILED_PENDING);

    CHECK_OK(MPIX_Comm_ack_failed(WORLD, 0, &acknowledged));
    CHECK_OK(MPIX_Comm_failure_get_acked(WORLD, &group));
    CHECK(acknowledged == 0 && member(group, 0) == -1);
    CHECK_FAILS(MPI_ERR_ARG, MPIX_Comm_ack_failed(WORLD, -1, &acknowledged));
    CHECK_OK(MPIX_Comm_failure_ack(WORLD));
    CHECK_OK(MPIX_Comm_ack_failed(WORLD, 0, &acknowledged));
    CHECK_OK(MPIX_Comm_failure_get_acked(WORLD, &group));
    CHECK(acknowledged == 1 && member(group, 0) == VICTIM);
    CHECK_OK(MPI_Test(wildcard, &done, &status));
    CHECK(!done);
    CHECK_OK(MPI_Send(NULL, 0, MPI_INT, 1, GO, WORLD));
    CHECK_OK(MPI_Wait(wildcard, &status));
    CHECK(status.MPI_SOURCE == 1);
}

static void observe(void) {
    int from_anyone, from_living;
    MPI_Request requests[3];
    MPI_Status statuses[3];
    MPI_Irecv(&from_living, 1, MPI_INT, 1, 4, WORLD, &requests[0]);
    MPI_Isend(large, LARGE, MPI_CHAR, VICTIM, 0, WORLD, &requests[1]);
    MPI_Irecv(&from_anyone, 1, MPI_INT, MPI_ANY_SOURCE, 3, WORLD, &requests[2]);
    CHECK(failed_member(WORLD, 0) == -1);
    MPI_Send(NULL, 0, MPI_INT, VICTIM, GO, WORLD);

    CHECK_FAILS(MPI_ERR_IN_STATUS, MPI_Waitall(3, requests, statuses));
    CHECK(statuses[0].MPI_ERROR == MPI_ERR_PENDING && statuses[1].MPI_ERROR == MPIX_ERR_PROC_FAILED);
    CHECK(statuses[2].MPI_ERROR == MPIX_ERR_PROC_FAILED_PENDING);
    CHECK(failed_member(WORLD, 0) == VICTIM && failed_member(WORLD, 1) == -1 && failed_member(MPI_COMM_SELF, 0) == -1);
    with_the_dead();
    with_wildcards(&requests[2]);
    CHECK_OK(MPI_Waitall(3, requests, statuses));
    CHECK(from_living == 1 && from_anyone == 1);
}

int main(void) {
    MPI_Request unfinished;
    start_surviving();
    if (rank == 0) observe();
    else CHECK_OK(MPI_Recv(NULL, 0, MPI_INT, 0, GO, WORLD, MPI_STATUS_IGNORE));
    if (rank == VICTIM) {
        MPI_Send(&rank, 1, MPI_INT, 0, 1, WORLD);
        MPI_Issend(large, LARGE, MPI_CHAR, 0, 2, WORLD, &unfinished);
        die();
    }
    for (int tag = 3; rank == 1 && tag <= 4; tag++) CHECK_OK(MPI_Send(&rank, 1, MPI_INT, 0, tag, WORLD));
    return finish_with(2);
}
