/* Once the peer has seen a message, another thread may free the datatype of the send that is still under way. */
// ranks: 2
// env: MALLOC_PERTURB_=165
// env: FERRY_SPIN_TIME=0
#define _GNU_SOURCE
#include <sched.h>

#include "threads.h"

/* Sent unasked, in several pieces. */
enum { ITEMS = 30000, ROUNDS = 1000 };

static MPI_Comm comms[2];
static MPI_Datatype spaced;
static pthread_barrier_t turn;
static int out[2 * ITEMS], in[ITEMS];

static void reuse_freed_memory(void) {
    MPI_Datatype others[16];
    for (int i = 0; i < 16; i++) MPI_Type_vector(ITEMS, 1, 1, MPI_INT, &others[i]);
    for (int i = 0; i < 16; i++) MPI_Type_free(&others[i]);
}

static void *work(void *frees) {
    for (int round = 0; round < ROUNDS; round++) {
        if (frees) {
            pthread_barrier_wait(&turn);
            MPI_Recv(NULL, 0, MPI_INT, 1, 0, comms[1], MPI_STATUS_IGNORE);
            MPI_Type_free(&spaced);
            reuse_freed_memory();
        } else {
            MPI_Type_vector(ITEMS, 1, 2, MPI_INT, &spaced);
            MPI_Type_commit(&spaced);
            pthread_barrier_wait(&turn);
            nanosleep(&(struct timespec){0, 400000}, NULL);
            MPI_Send(out, 1, spaced, 1, 0, comms[0]);
        }
        pthread_barrier_wait(&turn);
    }
    return NULL;
}

/* On one core, waking the receiver interrupts the sender after its first piece. */
static void share_one_core(void) {
    int core = sched_getcpu();
    cpu_set_t only;
    MPI_Bcast(&core, 1, MPI_INT, 0, WORLD);
    CPU_ZERO(&only);
    CPU_SET(core, &only);
    CHECK(sched_setaffinity(0, sizeof only, &only) == 0);
}

int main(void) {
    start_with(MPI_THREAD_MULTIPLE);
    share_one_core();
    duplicate_world(2, comms);
    fill(out, 2 * ITEMS, 0);
    pthread_barrier_init(&turn, NULL, 2);
    if (rank == 0) in_threads(2, work);
    for (int round = 0; rank == 1 && round < ROUNDS; round++) {
        MPI_Probe(0, 0, comms[0], MPI_STATUS_IGNORE);
        MPI_Send(NULL, 0, MPI_INT, 0, 0, comms[1]);
        MPI_Recv(in, ITEMS, MPI_INT, 0, 0, comms[0], MPI_STATUS_IGNORE);
        for (int i = 0; i < ITEMS; i++) CHECK(in[i] == 2 * i);
    }
    free_all(2, comms);
    return MPI_Finalize();
}
