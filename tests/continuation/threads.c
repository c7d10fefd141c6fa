// Callbacks run while no thread is in MPI if the hint allows it, and otherwise only on the program's threads.
// ranks: 2
// env: FERRY_BACKGROUND_PROGRESS=off
#include <pthread.h>
#include <unistd.h>

#include "counted.h"

enum { THREADS = 3, ROUNDS = 100 };
static MPI_Request anywhere;
static MPI_Comm comms[THREADS];
static pthread_t main_thread;

static int on_main_thread(int code, void *data) {
    CHECK(pthread_equal(pthread_self(), main_thread));
    return counted(code, data);
}

static void *exchange(void *comm) {
    Counter counter = {0};
    for (int round = 0; round < ROUNDS; round++) {
        int got = -1;
        MPI_Request both[2];
        MPI_Irecv(&got, 1, MPI_INT, !rank, 0, *(MPI_Comm *)comm, &both[0]);
        MPI_Issend(&round, 1, MPI_INT, !rank, 0, *(MPI_Comm *)comm, &both[1]);
        MPIX_Continueall(2, both, counted, &counter, 0, MPI_STATUSES_IGNORE, anywhere);
        while (counter.calls == round) usleep(50);
        CHECK(got == round && counter.calls == round + 1);
    }
    return NULL;
}

int main(void) {
    start_with(MPI_THREAD_MULTIPLE);
    main_thread = pthread_self();
    MPI_Info info;
    MPI_Info_create(&info);
    MPI_Info_set(info, "mpi_continue_thread", "any");
    anywhere = started(0, 0, info);
    MPI_Info_free(&info);

    pthread_t threads[THREADS];
    for (int nth = 0; nth < THREADS; nth++) MPI_Comm_dup(WORLD, &comms[nth]);
    for (int nth = 0; nth < THREADS; nth++) pthread_create(&threads[nth], NULL, exchange, &comms[nth]);
    for (int nth = 0; nth < THREADS; nth++) pthread_join(threads[nth], NULL);

    Counter counter = {0};
    MPI_Request own = started(0, 0, MPI_INFO_NULL), barrier;
    MPI_Ibarrier(comms[1], &barrier);
    MPIX_Continue(&barrier, on_main_thread, &counter, MPIX_CONT_DEFER_COMPLETE, MPI_STATUS_IGNORE, own);
    exchange(&comms[0]);
    MPI_Wait(&own, MPI_STATUS_IGNORE);
    MPI_Wait(&anywhere, MPI_STATUS_IGNORE);
    CHECK(counter.calls == 1);
    MPI_Request_free(&own);
    MPI_Request_free(&anywhere);
    return MPI_Finalize();
}
