/* Threads that compete with matched probes get each message once, and whole. */
// ranks: 1 3
#include "threads.h"

enum { EACH = 150, MESSAGES = EACH * THREADS, MOST = 20000 };

static int received[MESSAGES];

static int length_of(int tag) { return tag % 50 == 0 ? MOST : 1 + tag % 97; }

static void send_share(int thread, int *data) {
    for (int tag = thread; tag < MESSAGES; tag += THREADS) {
        for (int i = 0; i < length_of(tag); i++) data[i] = tag + i;
        MPI_Send(data, length_of(tag), MPI_INT, (rank + 1) % size, tag, WORLD);
    }
}

static void receive_share(int polls, int *data) {
    for (int n = 0; n < EACH; n++) {
        MPI_Message message;
        MPI_Status status;
        for (int found = !polls; !found;) MPI_Improbe(MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &found, &message, &status);
        if (!polls) MPI_Mprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &message, &status);
        int tag = status.MPI_TAG;
        CHECK(count_in(&status, MPI_INT) == length_of(tag));
        MPI_Mrecv(data, length_of(tag), MPI_INT, &message, &status);
        for (int i = 0; i < length_of(tag); i++) CHECK(data[i] == tag + i);
        __atomic_fetch_add(&received[tag], 1, __ATOMIC_RELAXED);
    }
}

static void *work(void *number) {
    int thread = (int)(intptr_t)number, data[MOST];
    if (thread < THREADS) send_share(thread, data);
    else receive_share(thread % 2, data);
    return NULL;
}

int main(void) {
    start_with(MPI_THREAD_MULTIPLE);
    in_threads(2 * THREADS, work);
    for (int tag = 0; tag < MESSAGES; tag++) CHECK(received[tag] == 1);
    return MPI_Finalize();
}
