/* Null processes, inactive requests, sizes that differ, and misuse. */
// ranks: 1
#include "check.h"

static int out[4] = {1, 2, 3, 4}, in[6], flag;
static MPI_Request send, receive;
static MPI_Status status;

static void init(int peer, int send_parts, int receive_parts) {
    memset(in, 0, sizeof in);
    MPI_Psend_init(out, send_parts, 1, MPI_INT, peer, 0, WORLD, MPI_INFO_NULL, &send);
    MPI_Precv_init(in, receive_parts, 1, MPI_INT, peer, 0, WORLD, MPI_INFO_NULL, &receive);
}

/* Returns what the receive does. */
static int run(int send_parts) {
    MPI_Start(&send);
    MPI_Start(&receive);
    for (int part = 0; part < send_parts; part++) CHECK(MPI_Pready(part, send) == MPI_SUCCESS);
    CHECK(MPI_Wait(&send, MPI_STATUS_IGNORE) == MPI_SUCCESS);
    return MPI_Wait(&receive, &status);
}

static int arrived(MPI_Request request, int partition) {
    return MPI_Parrived(request, partition, &flag) == MPI_SUCCESS && flag;
}

static void misuse(void) {
    init(0, 4, 4);
    CHECK(arrived(receive, 3) && arrived(MPI_REQUEST_NULL, 0));
    CHECK_FAILS(MPI_ERR_REQUEST, MPI_Pready(0, send));
    MPI_Start(&send);
    MPI_Start(&receive);
    CHECK_FAILS(MPI_ERR_ARG, MPI_Pready(4, send));
    CHECK_FAILS(MPI_ERR_ARG, MPI_Pready_range(2, 1, send));
    CHECK_FAILS(MPI_ERR_ARG, MPI_Pready_list(2, (int[]){0, -1}, send));
    CHECK_FAILS(MPI_ERR_REQUEST, MPI_Pready_list(3, (int[]){0, 2, 0}, send));
    CHECK_FAILS(MPI_ERR_ARG, MPI_Parrived(receive, 4, &flag));
    CHECK_FAILS(MPI_ERR_REQUEST, MPI_Pready(0, receive));
    CHECK_FAILS(MPI_ERR_REQUEST, MPI_Pready(0, MPI_REQUEST_NULL));
    CHECK_FAILS(MPI_ERR_REQUEST, MPI_Parrived(send, 0, &flag));
    CHECK(!arrived(receive, 0) && MPI_Pready_range(0, 3, send) == MPI_SUCCESS);
    MPI_Wait(&receive, &status);
    MPI_Wait(&send, &status);
    CHECK(memcmp(in, out, sizeof out) == 0);

    CHECK_FAILS(MPI_ERR_RANK, MPI_Precv_init(in, 1, 1, MPI_INT, MPI_ANY_SOURCE, 0, WORLD, MPI_INFO_NULL, &receive));
    CHECK_FAILS(MPI_ERR_TAG, MPI_Precv_init(in, 1, 1, MPI_INT, 0, MPI_ANY_TAG, WORLD, MPI_INFO_NULL, &receive));
    CHECK_FAILS(MPI_ERR_RANK, MPI_Psend_init(out, 1, 1, MPI_INT, 1, 0, WORLD, MPI_INFO_NULL, &send));
    CHECK_FAILS(MPI_ERR_ARG, MPI_Psend_init(out, -1, 1, MPI_INT, 0, 0, WORLD, MPI_INFO_NULL, &send));
    CHECK_FAILS(MPI_ERR_COUNT, MPI_Psend_init(out, 8, (MPI_Count)1 << 62, MPI_INT, 0, 0, WORLD, MPI_INFO_NULL, &send));
}

int main(void) {
    start();
    return_errors();
    init(MPI_PROC_NULL, 4, 4);
    CHECK(run(4) == MPI_SUCCESS && status.MPI_SOURCE == MPI_PROC_NULL && in[0] == 0);
    init(0, 0, 0);
    CHECK(run(0) == MPI_SUCCESS && count_in(&status, MPI_INT) == 0);
    init(0, 4, 6);
    CHECK(run(4) == MPI_SUCCESS && count_in(&status, MPI_INT) == 4 && arrived(receive, 5));
    init(0, 4, 3);
    for (int round = 0; round < 2; round++) CHECK(run(4) == MPI_ERR_TRUNCATE && in[2] == 3 && in[3] == 0);
    misuse();
    return MPI_Finalize();
}
