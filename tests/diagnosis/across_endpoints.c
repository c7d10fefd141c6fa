// A deadlock is proven and explained when each thread waits on another endpoint.
// ranks: 2
// abis: standard
// fails: deadlock: every rank waits
// fails: in MPI_Ssend
// fails: in MPI_Recv
// fails: in MPI_Waitany
// fails: sends to rank 1 with tag 1 on communicator "first"
// fails: receives from rank 0 with tag 1 on communicator "second"
// fails: receives from rank 1 with tag 1 on communicator "third"
// fails: receives from rank 0 with tag 1 on communicator "fourth"
#include "check.h"
#include <pthread.h>

static MPI_Comm comms[4];

static void *send_unwanted(void *unused) {
    MPI_Ssend(NULL, 0, MPI_INT, 1 - rank, 1, comms[0]);
    return NULL;
}

static void *receive_unsent(void *unused) {
    MPI_Recv(NULL, 0, MPI_INT, 1 - rank, 1, comms[1], MPI_STATUS_IGNORE);
    return NULL;
}

int main(void) {
    const char *names[] = {"first", "second", "third", "fourth"};
    pthread_t threads[2];
    MPI_Request requests[2];
    int index;
    start_with(MPI_THREAD_MULTIPLE);
    for (int i = 0; i < 4; i++) {
        MPI_Comm_dup(WORLD, &comms[i]);
        MPI_Comm_set_name(comms[i], names[i]);
        MPI_Barrier(comms[i]);
    }
    pthread_create(&threads[0], NULL, send_unwanted, NULL);
    pthread_create(&threads[1], NULL, receive_unsent, NULL);
    for (int i = 0; i < 2; i++) MPI_Irecv(NULL, 0, MPI_INT, 1 - rank, 1, comms[2 + i], &requests[i]);
    MPI_Waitany(2, requests, &index, MPI_STATUS_IGNORE);
    MPI_Finalize();
}
