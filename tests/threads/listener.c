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
    return MPI_Finalize();
}
