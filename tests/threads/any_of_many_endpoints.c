/* One array may hold the requests of many endpoints, while another thread uses those too. */
// ranks: 1 2
#include "threads.h"

enum { COMMS = 6, GENERALIZED = COMMS, REQUESTS, NOISE = 1, ANSWER = 2 };
enum { WAITANY, TESTANY, WAITSOME, TESTSOME, WAYS };

static MPI_Comm comms[COMMS];
static MPI_Request generalized;
static int next, previous, way;

static int query(void *state, MPI_Status *status) { return MPI_Status_set_cancelled(status, 0); }
static int release(void *state) { return MPI_SUCCESS; }
static int cancel(void *state, int complete) { return MPI_SUCCESS; }

static int nth_to_end(int turn) { return (5 * turn + way) % COMMS; }

static int next_to_end(MPI_Request *requests) {
    int indices[REQUESTS], count = 0;
    while (count == 0) switch (way) {
        case WAITANY: MPI_Waitany(REQUESTS, requests, indices, MPI_STATUS_IGNORE), count = 1; break;
        case TESTANY: MPI_Testany(REQUESTS, requests, indices, &count, MPI_STATUS_IGNORE); break;
        case WAITSOME: MPI_Waitsome(REQUESTS, requests, &count, indices, MPI_STATUSES_IGNORE); break;
        default: MPI_Testsome(REQUESTS, requests, &count, indices, MPI_STATUSES_IGNORE);
        }
    CHECK(count == 1 && requests[indices[0]] == MPI_REQUEST_NULL);
    return indices[0];
}

/* Each message waits for the answer to the last, so one request ends at a time. */
static void send_in_turn(void) {
    for (int turn = 0; turn < COMMS; turn++) {
        int nth = nth_to_end(turn), echo;
        MPI_Sendrecv(&turn, 1, MPI_INT, next, NOISE, &echo, 1, MPI_INT, previous, NOISE, comms[turn],
                     MPI_STATUS_IGNORE);
        CHECK(echo == turn);
        if (turn == way) linger();
        MPI_Ssend(&nth, 1, MPI_INT, next, 0, comms[nth]);
        MPI_Recv(NULL, 0, MPI_INT, next, ANSWER, WORLD, MPI_STATUS_IGNORE);
    }
    MPI_Recv(NULL, 0, MPI_INT, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE);
    linger();
    MPI_Grequest_complete(generalized);
}

static void receive_in_any_order(void) {
    MPI_Request requests[REQUESTS];
    int got[COMMS];
    for (int nth = 0; nth < COMMS; nth++) MPI_Irecv(&got[nth], 1, MPI_INT, previous, 0, comms[nth], &requests[nth]);
    requests[GENERALIZED] = generalized;
    for (int turn = 0; turn < COMMS; turn++) {
        int nth = next_to_end(requests);
        CHECK(nth == nth_to_end(turn) && got[nth] == nth);
        MPI_Send(NULL, 0, MPI_INT, previous, ANSWER, WORLD);
    }
    MPI_Send(NULL, 0, MPI_INT, 0, 0, MPI_COMM_SELF);
    CHECK(next_to_end(requests) == GENERALIZED);
}

static void *work(void *number) {
    (number ? send_in_turn : receive_in_any_order)();
    return NULL;
}

/* The peer takes them last to first, so the first cannot end unless the others move. */
static void complete_all_against_the_order(int by_testing) {
    static int out[LONG], in[LONG];
    MPI_Request requests[COMMS];
    fill(out, LONG, by_testing);
    for (int nth = 0; rank == 0 && nth < COMMS; nth++) MPI_Isend(out, LONG, MPI_INT, 1, 0, comms[nth], &requests[nth]);
    for (int done = 0; rank == 0 && by_testing && !done;) MPI_Testall(COMMS, requests, &done, MPI_STATUSES_IGNORE);
    if (rank == 0) MPI_Waitall(COMMS, requests, MPI_STATUSES_IGNORE);
    for (int nth = COMMS - 1; rank == 1 && nth >= 0; nth--) {
        memset(in, 0, sizeof in);
        MPI_Recv(in, LONG, MPI_INT, 0, 0, comms[nth], MPI_STATUS_IGNORE);
        CHECK(holds(in, LONG, by_testing));
    }
}

int main(void) {
    start_with(MPI_THREAD_MULTIPLE);
    next = (rank + 1) % size, previous = (rank + size - 1) % size;
    duplicate_world(COMMS, comms);
    for (way = 0; way < WAYS; way++) {
        MPI_Grequest_start(query, release, cancel, NULL, &generalized);
        in_threads(2, work);
    }
    for (int by_testing = 0; size > 1 && by_testing < 2; by_testing++) complete_all_against_the_order(by_testing);
    free_all(COMMS, comms);
    return MPI_Finalize();
}
