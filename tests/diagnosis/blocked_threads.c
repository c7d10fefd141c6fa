// With MPI_THREAD_MULTIPLE, a deadlock is proven once every thread waits in MPI.
// ranks: 2
// abis: standard
// fails: ranks 0-1: in MPI_Recv
// fails: ranks 0-1: in MPI_Mprobe
#include "check.h"
#include <pthread.h>

static void *receive(void *unused) {
    MPI_Recv(NULL, 0, MPI_INT, MPI_ANY_SOURCE, 1, WORLD, MPI_STATUS_IGNORE);
    return NULL;
}

int main(void) {
    pthread_t thread;
    MPI_Message message;
    start_with(MPI_THREAD_MULTIPLE);
    pthread_create(&thread, NULL, receive, NULL);
    MPI_Mprobe(MPI_ANY_SOURCE, 2, WORLD, &message, MPI_STATUS_IGNORE);
    MPI_Finalize();
}
