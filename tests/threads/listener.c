/* A thread that listens on a busy communicator gets its messages, while the other thread goes on and once it has stopped. */
// ranks: 2
#include <stdatomic.h>

#include "threads.h"

enum { CALLS = 6, RARE = 9 };

static atomic_int heard;

static void *listen_for_calls(void *unused) {
    for (int nth = 0, got; nth < CALLS; nth++) {
        MPI_Recv(&got, 1, MPI_INT, MPI_ANY_SOURCE, RARE, WORLD, MPI_STATUS_IGNORE);
        CHECK(got == nth);
        heard++;
    }
    return NULL;
}

/* Returns the least that either rank has heard. */
static int exchange(void) {
    int own = heard, theirs;
    MPI_Sendrecv(&own, 1, MPI_INT, 1 - rank, 0, &theirs, 1, MPI_INT, 1 - rank, 0, WORLD, MPI_STATUS_IGNORE);
    return own < theirs ? own : theirs;
}

static MPI_Comm other;

/* Its message comes only once the receive on its other communicator has matched. */
static void *listen_with_more_to_do(void *unused) {
    MPI_Request request;
    MPI_Irecv(NULL, 0, MPI_INT, 1, 0, other, &request);
    MPI_Recv(NULL, 0, MPI_INT, 1, RARE, WORLD, MPI_STATUS_IGNORE);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    heard++;
    return NULL;
}

/* Short sends keep the endpoint busy, and make no progress on any other. */
static void beside_a_heartbeat(void) {
    pthread_t listener;
    MPI_Request request;
    MPI_Comm_dup(WORLD, &other);
    heard = 0;
    if (rank == 0) CHECK(pthread_create(&listener, NULL, listen_with_more_to_do, NULL) == 0);
    for (int round = 0; round < 20000; round++) exchange();
    for (int is_last = 0; rank == 0 && !is_last;) {
        is_last = heard;
        MPI_Send(&is_last, 1, MPI_INT, 1, 1, WORLD);
        nanosleep(&(struct timespec){0, 50000}, NULL);
    }
    for (int is_last = 0, is_matched = 0, beats = 0; rank == 1 && !is_last; beats++) {
        MPI_Recv(&is_last, 1, MPI_INT, 0, 1, WORLD, MPI_STATUS_IGNORE);
        if (beats == 100) MPI_Issend(NULL, 0, MPI_INT, 0, 0, other, &request);
        if (beats < 100 || is_matched) continue;
        MPI_Test(&request, &is_matched, MPI_STATUS_IGNORE);
        if (is_matched) MPI_Send(NULL, 0, MPI_INT, 0, RARE, WORLD);
    }
    if (rank == 0) pthread_join(listener, NULL);
    MPI_Comm_free(&other);
}

int main(void) {
    pthread_t listener;
    start_with(MPI_THREAD_MULTIPLE);
    CHECK(pthread_create(&listener, NULL, listen_for_calls, NULL) == 0);
    for (int nth = 0; nth < CALLS; nth++) {
        for (int round = 0; round < 3000; round++) CHECK(exchange() == nth);
        MPI_Send(&nth, 1, MPI_INT, 1 - rank, RARE, WORLD);
        while (nth % 2 && heard <= nth) linger();
        while (exchange() <= nth) {}
    }
    pthread_join(listener, NULL);
    for (int round = 0; round < 4; round++) beside_a_heartbeat();
    return MPI_Finalize();
}
