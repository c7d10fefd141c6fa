// A spawned process's output is passed on, and its crash ends its parents too, even those that make no MPI call.
// ranks: 2
// fails: last words
// fails: in a spawned job, was killed by signal 9
#include "jobs.h"

int main(int argc, char **argv) {
    start();
    if (get_parent() == MPI_COMM_NULL) {
        spawn(argv[0], NULL, 2, WORLD);
    } else if (rank == 1) {
        puts("last words");
        raise(SIGKILL);
    }
    pause();
}
