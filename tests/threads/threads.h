/* What the thread tests share. */
#include <pthread.h>
#include <stdint.h>
#include <time.h>

#include "check.h"

enum { THREADS = 4 };

/* Gives each thread its number, and waits for them all. */
static inline void in_threads(int count, void *(*work)(void *)) {
    pthread_t threads[64];
    for (intptr_t i = 0; i < count; i++) CHECK(pthread_create(&threads[i], NULL, work, (void *)i) == 0);
    for (int i = 0; i < count; i++) pthread_join(threads[i], NULL);
}

/* Long enough for a waiting thread to fall asleep. */
static inline void linger(void) { nanosleep(&(struct timespec){0, 30000000}, NULL); }

/* Under MPI_THREAD_MULTIPLE, successive duplicates get different endpoints. */
static inline void duplicate_world(int count, MPI_Comm *comms) {
    for (int i = 0; i < count; i++) MPI_Comm_dup(WORLD, &comms[i]);
}

static inline void free_all(int count, MPI_Comm *comms) {
    for (int i = 0; i < count; i++) MPI_Comm_free(&comms[i]);
}

/* Its messages are dealt to endpoints by their tags, if all ranks promise. */
static inline MPI_Comm duplicate_promising_tags(int promises) {
    MPI_Info info;
    MPI_Comm comm;
    MPI_Info_create(&info);
    MPI_Info_set(info, "mpi_assert_no_any_tag", promises ? "true" : "false");
    MPI_Comm_dup_with_info(WORLD, info, &comm);
    MPI_Info_free(&info);
    return comm;
}

/* In ints: too long to be sent unasked. */
enum { LONG = 50000 };

static inline void fill(int *data, int count, int seed) {
    for (int i = 0; i < count; i++) data[i] = seed + i;
}

static inline int holds(const int *data, int count, int seed) {
    for (int i = 0; i < count; i++)
        if (data[i] != seed + i) return 0;
    return 1;
}

/* Sends a stream of messages of every protocol round the ring, and checks that they arrive in order. */
static inline void stream_in_order(MPI_Comm comm, int tag, int receive_tag, int seed) {
    enum { ROUNDS = 20, BATCH = 6 };
    static const int counts[BATCH] = {LONG, 1, 5000, 0, 30, 1};
    int next = (rank + 1) % size, previous = (rank + size - 1) % size;
    int(*out)[LONG] = malloc(BATCH * sizeof *out), *in = malloc(sizeof *out);
    for (int round = 0; round < ROUNDS; round++, seed += BATCH) {
        MPI_Request sends[BATCH];
        MPI_Status status;
        for (int i = 0; i < BATCH; i++) {
            fill(out[i], counts[i], seed + i + rank);
            (i == round % BATCH ? MPI_Issend : MPI_Isend)(out[i], counts[i], MPI_INT, next, tag, comm, &sends[i]);
        }
        for (int i = 0; i < BATCH; i++) {
            MPI_Recv(in, LONG, MPI_INT, round % 2 ? previous : MPI_ANY_SOURCE, receive_tag, comm, &status);
            CHECK(status.MPI_SOURCE == previous && status.MPI_TAG == tag && count_in(&status, MPI_INT) == counts[i]);
            CHECK(holds(in, counts[i], seed + i + previous));
        }
        MPI_Waitall(BATCH, sends, MPI_STATUSES_IGNORE);
    }
    free(out);
    free(in);
}
