/* Another thread completes generalized requests, even ones that were freed long before. */
// ranks: 1
#include "threads.h"

enum { MANY = 400 };

static MPI_Request handles[MANY];
static int freed[MANY], how_many;

static int query(void *state, MPI_Status *status) {
    status->MPI_TAG = (int)((int *)state - freed);
    return MPI_SUCCESS;
}

static int release(void *state) {
    ++*(int *)state;
    return MPI_SUCCESS;
}

static int cancel(void *state, int complete) {
    (void)state, (void)complete;
    return MPI_SUCCESS;
}

static MPI_Request begin(int nth) {
    freed[nth] = 0;
    MPI_Grequest_start(query, release, cancel, freed + nth, handles + nth);
    return handles[nth];
}

static void *complete_all(void *unused) {
    linger();
    for (int i = how_many - 1; i >= 0; i--) MPI_Grequest_complete(handles[i]);
    return unused;
}

int main(void) {
    static MPI_Request requests[MANY];
    static MPI_Status statuses[MANY];
    pthread_t thread;
    start_with(MPI_THREAD_MULTIPLE);
    for (how_many = 1; how_many <= MANY; how_many *= 20) {
        for (int i = 0; i < how_many; i++) requests[i] = begin(i);
        pthread_create(&thread, NULL, complete_all, NULL);
        MPI_Waitall(how_many, requests, statuses);
        pthread_join(thread, NULL);
        for (int i = 0; i < how_many; i++) CHECK(statuses[i].MPI_TAG == i && freed[i] == 1);
    }
    for (how_many = 0; how_many < MANY; how_many++) MPI_Request_free(&(MPI_Request){begin(how_many)});
    for (int i = 0; i < MANY; i++) CHECK(freed[i] == 0);
    in_threads(1, complete_all);
    for (int i = 0; i < MANY; i++) CHECK(freed[i] == 1);
    return MPI_Finalize();
}
