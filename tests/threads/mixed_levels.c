/* Ranks that ask for different thread levels agree on their endpoints, whichever of them starts first. */
// ranks: 2 4
#include "threads.h"

static MPI_Comm comms[THREADS], tagged;

static void *work(void *number) {
    int nth = (int)(intptr_t)number;
    stream_in_order(comms[nth], 0, MPI_ANY_TAG, nth);
    stream_in_order(tagged, nth, nth, nth);
    return NULL;
}

int main(void) {
    const char *launched_as = getenv("PMI_RANK"), *launched = getenv("PMI_SIZE");
    CHECK(launched_as && launched);
    /* On 2 ranks the one with threads comes first, and on 4 those without. */
    int has_threads = atoi(launched_as) % 2, sum;
    if (has_threads != (atoi(launched) == 2)) linger();
    start_with(has_threads ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE);
    duplicate_world(THREADS, comms);
    tagged = duplicate_promising_tags(1);
    if (has_threads) in_threads(THREADS, work);
    else
        for (intptr_t nth = 0; nth < THREADS; nth++) work((void *)nth);
    MPI_Allreduce(&has_threads, &sum, 1, MPI_INT, MPI_SUM, tagged);
    CHECK(sum == size / 2);
    free_all(THREADS, comms);
    MPI_Comm_free(&tagged);
    return MPI_Finalize();
}
