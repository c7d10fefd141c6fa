// A program's thread that computes prevents a deadlock report, even if the program's name starts like Ferry's.
// ranks: 1
// abis: standard
#include "check.h"
#include <pthread.h>
#include <sys/prctl.h>
#include <unistd.h>

static void *send_late(void *unused) {
    sleep(4);
    MPI_Send(NULL, 0, MPI_BYTE, 0, 0, WORLD);
    return NULL;
}

int main(void) {
    pthread_t worker;
    prctl(PR_SET_NAME, "ferry-sim");
    start_with(MPI_THREAD_MULTIPLE);
    pthread_create(&worker, NULL, send_late, NULL);
    CHECK(MPI_Recv(NULL, 0, MPI_BYTE, 0, 0, WORLD, MPI_STATUS_IGNORE) == MPI_SUCCESS);
    pthread_join(worker, NULL);
    return MPI_Finalize();
}
