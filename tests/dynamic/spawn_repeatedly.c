// Spawning again and again leaves no descriptor open, here or in mpiexec, whether it ends by disconnect or by free.
// ranks: 1
#include "jobs.h"

static int descriptors(void) {
    char folder[40];
    sprintf(folder, "/proc/%d/fd", getppid());
    return entries_in("/proc/self/fd") + entries_in(folder);
}

static void part(MPI_Comm comm, const char *how) {
    MPI_Barrier(comm);
    if (strcmp(how, "free") == 0) MPI_Comm_free(&comm);
    else MPI_Comm_disconnect(&comm);
    CHECK(comm == MPI_COMM_NULL && get_parent() == MPI_COMM_NULL);
}

int main(int argc, char **argv) {
    start();
    if (get_parent() != MPI_COMM_NULL) {
        part(get_parent(), argv[1]);
        return MPI_Finalize();
    }
    int listening = descriptors() + 5, flag;
    for (int round = 0; round < 200; round++) {
        char *how = round % 2 ? "free" : "disconnect";
        part(spawn(argv[0], how, 1, SELF), how);
    }
    for (double begin = MPI_Wtime(); descriptors() > listening; usleep(1000)) {
        MPI_Iprobe(0, 0, WORLD, &flag, MPI_STATUS_IGNORE);
        CHECK(MPI_Wtime() - begin < 30);
    }
    return MPI_Finalize();
}
