// Children that die after they have disconnected leave their parents alone, and still give mpiexec's exit code.
// ranks: 2
// fails: in a spawned job, was killed by signal 9
// fails: the parents have survived
#include "jobs.h"

int main(int argc, char **argv) {
    start();
    int is_child = get_parent() != MPI_COMM_NULL, launcher = getppid();
    MPI_Comm merged, other = is_child ? get_parent() : spawn(argv[0], NULL, 3, WORLD);
    MPI_Bcast(&launcher, 1, MPI_INT, !is_child ? 0 : rank == 0 ? MPI_ROOT : MPI_PROC_NULL, other);
    MPI_Intercomm_merge(other, is_child, &merged);
    MPI_Comm_free(&merged);
    MPI_Comm_disconnect(&other);
    if (is_child) raise(SIGKILL);
    while (kill(launcher, 0) == 0) usleep(1000);
    // Time for mpiexec to end this job, if it meant to.
    usleep(200000);
    MPI_Barrier(WORLD);
    MPI_Finalize();
    puts("the parents have survived");
}
