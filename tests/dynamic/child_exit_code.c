// A spawned process's exit code becomes mpiexec's, and after MPI_Finalize it ends nobody.
// ranks: 1
// fails: the parent went on
#include "jobs.h"

int main(int argc, char **argv) {
    start();
    int is_child = get_parent() != MPI_COMM_NULL;
    MPI_Comm comm = is_child ? get_parent() : spawn(argv[0], NULL, 1, WORLD);
    MPI_Comm_disconnect(&comm);
    MPI_Finalize();
    if (is_child) return 3;
    usleep(200000);
    puts("the parent went on");
}
