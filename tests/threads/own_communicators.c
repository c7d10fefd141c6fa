/* Threads on communicators of their own get their messages in order, also when they trade communicators. */
// ranks: 1 2 3
#include "threads.h"

static MPI_Comm comms[THREADS];
static int shift;

static void *work(void *number) {
    int nth = ((int)(intptr_t)number + shift * rank) % THREADS;
    stream_in_order(comms[nth], 7, MPI_ANY_TAG, 1000 * nth);
    return NULL;
}

int main(void) {
    start_with(MPI_THREAD_MULTIPLE);
    duplicate_world(THREADS, comms);
    for (shift = 0; shift < 2; shift++) in_threads(THREADS, work);
    for (int nth = 0; nth < THREADS; nth++) stream_in_order(comms[nth], 8, MPI_ANY_TAG, nth);
    free_all(THREADS, comms);
    return MPI_Finalize();
}
