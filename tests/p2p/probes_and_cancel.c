// Probes see the oldest match, a matched probe hides its message, and a cancel works only before the match.
// ranks: 1 2
#include "check.h"

enum { LARGE = 100000 };
static int peer, out[LARGE], in[LARGE];

static void probes(int count) {
    MPI_Request requests[3];
    MPI_Message first, second;
    MPI_Status status;
    int flag;
    out[count] = count;
    for (int i = 0; i < 2; i++) MPI_Isend(out, count + i, MPI_INT, peer, 5 + i, WORLD, &requests[i]);
    MPI_Probe(peer, 6, WORLD, &status);
    CHECK(count_in(&status, MPI_INT) == count + 1);
    CHECK(!MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &flag, &status) && flag && status.MPI_TAG == 5);
    CHECK(!MPI_Mprobe(peer, MPI_ANY_TAG, WORLD, &first, &status) && status.MPI_TAG == 5);
    CHECK(!MPI_Improbe(peer, 5, WORLD, &flag, &second, &status) && !flag);
    CHECK(!MPI_Improbe(MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &flag, &second, &status) && flag);
    CHECK(!MPI_Mrecv(in, LARGE, MPI_INT, &second, &status) && second == MPI_MESSAGE_NULL);
    CHECK(status.MPI_SOURCE == peer && status.MPI_TAG == 6 && in[count] == count);
    CHECK(!MPI_Imrecv(in, LARGE, MPI_INT, &first, &requests[2]) && first == MPI_MESSAGE_NULL);
    MPI_Waitall(3, requests, MPI_STATUSES_IGNORE);
    MPI_Barrier(WORLD);
}

static int cancels(MPI_Request *request) {
    MPI_Status status;
    int flag;
    MPI_Cancel(request), MPI_Wait(request, &status), MPI_Test_cancelled(&status, &flag);
    return flag;
}

static void cancelled_receives(void) {
    MPI_Request request;
    MPI_Recv_init(in, 1, MPI_INT, MPI_ANY_SOURCE, 1, WORLD, &request);
    CHECK(!MPI_Start(&request) && cancels(&request));
    MPI_Barrier(WORLD);
    MPI_Start(&request);
    MPI_Ssend(&rank, 1, MPI_INT, peer, 1, WORLD);
    MPI_Barrier(WORLD);
    CHECK(!cancels(&request) && *in == peer);
    MPI_Request_free(&request);
}

static void cancelled_sends(int count) {
    MPI_Request request;
    int was_cancelled, theirs, flag;
    MPI_Issend(out, count, MPI_INT, peer, 2, WORLD, &request);
    CHECK(cancels(&request));
    MPI_Isend(out, count, MPI_INT, peer, 2, WORLD, &request);
    was_cancelled = cancels(&request);
    MPI_Sendrecv(&was_cancelled, 1, MPI_INT, peer, 3, &theirs, 1, MPI_INT, peer, 3, WORLD, MPI_STATUS_IGNORE);
    if (!theirs) MPI_Recv(in, count, MPI_INT, peer, 2, WORLD, MPI_STATUS_IGNORE);
    CHECK(!MPI_Iprobe(peer, 2, WORLD, &flag, MPI_STATUS_IGNORE) && !flag);
    MPI_Barrier(WORLD);
}

static void cancelled_exchanges(void) {
    MPI_Request request;
    int flag;
    MPI_Isendrecv(out, LARGE, MPI_INT, peer, 7, in, 1, MPI_INT, peer, 8, WORLD, &request);
    CHECK(cancels(&request));
    MPI_Isendrecv_replace(in, 1, MPI_INT, MPI_PROC_NULL, 7, peer, 8, WORLD, &request);
    CHECK(cancels(&request));
    MPI_Isendrecv(out, LARGE, MPI_INT, peer, 7, in, 1, MPI_INT, MPI_PROC_NULL, 8, WORLD, &request);
    CHECK(cancels(&request));
    MPI_Barrier(WORLD);
    CHECK(!MPI_Iprobe(peer, 7, WORLD, &flag, MPI_STATUS_IGNORE) && !flag);
    MPI_Isendrecv(&rank, 1, MPI_INT, peer, 8, in, 1, MPI_INT, peer, 8, WORLD, &request);
    MPI_Sendrecv(NULL, 0, MPI_INT, peer, 3, NULL, 0, MPI_INT, peer, 3, WORLD, MPI_STATUS_IGNORE);
    CHECK(!cancels(&request) && *in == peer);
}

static void partitions_are_not_cancelled(void) {
    MPI_Request requests[2];
    return_errors();
    MPI_Psend_init(&rank, 1, 1, MPI_INT, peer, 9, WORLD, MPI_INFO_NULL, &requests[0]);
    MPI_Precv_init(in, 1, 1, MPI_INT, peer, 9, WORLD, MPI_INFO_NULL, &requests[1]);
    *in = -1;
    MPI_Startall(2, requests);
    for (int i = 0; i < 2; i++) CHECK_FAILS(MPI_ERR_REQUEST, MPI_Cancel(&requests[i]));
    CHECK(!MPI_Pready(0, requests[0]) && !MPI_Waitall(2, requests, MPI_STATUSES_IGNORE) && *in == peer);
    MPI_Request_free(&requests[0]), MPI_Request_free(&requests[1]);
}

int main(void) {
    start();
    peer = size - 1 - rank;
    probes(0), probes(LARGE - 1), cancelled_receives(), cancelled_sends(1), cancelled_sends(LARGE);
    cancelled_exchanges(), partitions_are_not_cancelled();
    return MPI_Finalize();
}
