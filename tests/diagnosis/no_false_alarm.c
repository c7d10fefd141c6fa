// While all other ranks wait, one alone can go on, each time for another reason. An unreceived message is no fault.
// ranks: 3
// abis: standard
#include "check.h"
#include <pthread.h>
#include <unistd.h>

/* Longer than a proof takes. */
static void dawdle(void) { usleep(3500000); }

static void *send_late(void *unused) {
    dawdle();
    MPI_Send(NULL, 0, MPI_INT, 0, 0, WORLD);
    return NULL;
}

static void add_slowly(void *in, void *inout, int *count, MPI_Datatype *datatype) {
    if (rank == 0) dawdle();
    *(int *)inout += *(int *)in;
}

int main(void) {
    pthread_t thread;
    MPI_Op op;
    MPI_Request request;
    int one = 1, sum = 0;
    start_with(MPI_THREAD_MULTIPLE);
    if (rank == 1) MPI_Send(NULL, 0, MPI_INT, 2, 9, WORLD);

    if (rank == 0) {
        pthread_create(&thread, NULL, send_late, NULL);
        MPI_Recv(NULL, 0, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE);
        pthread_join(thread, NULL);
    }
    MPI_Barrier(WORLD);

    /* The background thread is in the operation by the time that rank 0 waits. */
    MPI_Comm pair;
    MPI_Comm_split(WORLD, rank / 2, 0, &pair);
    MPI_Op_create(add_slowly, 1, &op);
    if (rank == 1) usleep(50000);
    MPI_Ireduce(&one, &sum, 1, MPI_INT, op, 0, pair, &request);
    if (rank == 0) usleep(300000);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK(rank != 0 || sum == 2);
    MPI_Barrier(WORLD);

    if (rank == 2) dawdle();
    MPI_Finalize();
}
