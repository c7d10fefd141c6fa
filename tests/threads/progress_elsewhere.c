/* A rank that waits on one communicator moves its operations on the others, even those that an ended thread started. */
// ranks: 2 3
// env: FERRY_BACKGROUND_PROGRESS=off
#include "threads.h"

enum { SYNCHRONOUS, INBOUND, OUTBOUND, BUFFERED, COLLECTIVE, AWAITED, COMMS };
enum { RECV, PROBE, TEST, IPROBE, BARRIER, WAYS };

static MPI_Comm comms[COMMS];
static MPI_Request requests[AWAITED];
static int out[LONG], in[LONG], sums[LONG], way;

static void *start_operations(void *unused) {
    MPI_Irecv(NULL, 0, MPI_INT, 1, 0, comms[SYNCHRONOUS], &requests[SYNCHRONOUS]);
    MPI_Irecv(in, LONG, MPI_INT, 1, 0, comms[INBOUND], &requests[INBOUND]);
    MPI_Isend(out, LONG, MPI_INT, 1, 0, comms[OUTBOUND], &requests[OUTBOUND]);
    MPI_Ibsend(out, LONG, MPI_INT, 1, 0, comms[BUFFERED], &requests[BUFFERED]);
    MPI_Iallreduce(out, sums, LONG, MPI_INT, MPI_SUM, comms[COLLECTIVE], &requests[COLLECTIVE]);
    return NULL;
}

static void await_release(void) {
    MPI_Request request;
    int done = 0;
    if (way == BARRIER) MPI_Barrier(comms[AWAITED]);
    if (way == PROBE) MPI_Probe(1, 0, comms[AWAITED], MPI_STATUS_IGNORE);
    while (way == IPROBE && !done) MPI_Iprobe(1, 0, comms[AWAITED], &done, MPI_STATUS_IGNORE);
    if (way == TEST) {
        MPI_Irecv(NULL, 0, MPI_INT, 1, 0, comms[AWAITED], &request);
        while (!done) MPI_Test(&request, &done, MPI_STATUS_IGNORE);
    } else {
        MPI_Recv(NULL, 0, MPI_INT, 1, 0, comms[AWAITED], MPI_STATUS_IGNORE);
    }
}

static void depend_on_rank_0(void) {
    MPI_Ssend(NULL, 0, MPI_INT, 0, 0, comms[SYNCHRONOUS]);
    MPI_Send(out, LONG, MPI_INT, 0, 0, comms[INBOUND]);
    for (int nth = OUTBOUND; nth <= BUFFERED; nth++) {
        memset(in, 0, sizeof in);
        MPI_Recv(in, LONG, MPI_INT, 0, 0, comms[nth], MPI_STATUS_IGNORE);
        CHECK(holds(in, LONG, way));
    }
}

static void run(int from_other_thread) {
    fill(out, LONG, way);
    if (rank == 0) {
        if (from_other_thread) in_threads(1, start_operations);
        else start_operations(NULL);
        await_release();
        MPI_Waitall(AWAITED, requests, MPI_STATUSES_IGNORE);
        CHECK(holds(in, LONG, way));
    } else {
        if (way == RECV) linger();
        if (rank == 1) depend_on_rank_0();
        MPI_Iallreduce(out, sums, LONG, MPI_INT, MPI_SUM, comms[COLLECTIVE], requests);
        MPI_Wait(requests, MPI_STATUS_IGNORE);
        if (way == BARRIER) MPI_Barrier(comms[AWAITED]);
        if (rank == 1) MPI_Send(NULL, 0, MPI_INT, 0, 0, comms[AWAITED]);
    }
    for (int i = 0; i < LONG; i++) CHECK(sums[i] == (way + i) * size);
}

int main(void) {
    start_with(MPI_THREAD_MULTIPLE);
    static char room[2 * (sizeof out + MPI_BSEND_OVERHEAD)];
    MPI_Buffer_attach(room, sizeof room);
    duplicate_world(COMMS, comms);
    for (way = 0; way < WAYS; way++) run(0), run(1);
    /* Only MPI_Finalize is left to move these. */
    if (rank == 0) {
        MPI_Bsend(out, LONG, MPI_INT, 1, 0, comms[BUFFERED]);
        MPI_Isend(out, LONG, MPI_INT, 1, 0, comms[OUTBOUND], requests);
        MPI_Request_free(requests);
    }
    for (int nth = OUTBOUND; rank == 1 && nth <= BUFFERED; nth++) {
        linger();
        memset(in, 0, sizeof in);
        MPI_Recv(in, LONG, MPI_INT, 0, 0, comms[nth], MPI_STATUS_IGNORE);
        CHECK(holds(in, LONG, WAYS - 1));
    }
    free_all(COMMS, comms);
    return MPI_Finalize();
}
