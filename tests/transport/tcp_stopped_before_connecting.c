// A rank that is stopped, as in a debugger, is not lost, even if it has yet to take its first connection.
// ranks: 2
// env: FERRY_TRANSPORT=tcp FERRY_HOST_TIMEOUT=200ms
#include "check.h"

#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

int main(void) {
    int word = 7;
    start();
    if (rank == 1) {
        pid_t me = getpid(), waker = fork();
        if (waker == 0) {
            kill(me, SIGSTOP);
            fclose(fopen("stopped", "w"));
            usleep(1500000);
            _exit(kill(me, SIGCONT));
        }
        CHECK(waitpid(waker, NULL, 0) == waker);
        MPI_Recv(&word, 1, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE);
        CHECK(word == 8);
    } else {
        while (access("stopped", F_OK) != 0) usleep(1000);
        word++;
        MPI_Ssend(&word, 1, MPI_INT, 1, 0, WORLD);
    }
    return MPI_Finalize();
}
