// Spawning again and again leaves no descriptor open, here or in mpiexec, and no memory in use, whether it ends by
// disconnect or by free. A group that is kept still names its own members.
// ranks: 1
#include <malloc.h>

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
    long in_use = 0;
    MPI_Group first, latest;
    for (int round = 0, order; round < 500; round++) {
        char *how = round % 2 ? "free" : "disconnect";
        MPI_Comm children = spawn(argv[0], how, 1, SELF);
        MPI_Comm_remote_group(children, round ? &latest : &first);
        if (round) {
            MPI_Group_compare(first, latest, &order);
            CHECK(order == MPI_UNEQUAL);
            MPI_Group_free(&latest);
        }
        part(children, how);
        // The last 256 communicators are remembered for the check in MPI_Finalize.
        if (round == 299) in_use = mallinfo2().uordblks;
    }
    // A connection that has yet to close holds a buffer.
    CHECK((long)mallinfo2().uordblks - in_use < 200 * 400);
    for (double begin = MPI_Wtime(); descriptors() > listening; usleep(1000)) {
        MPI_Iprobe(0, 0, WORLD, &flag, MPI_STATUS_IGNORE);
        CHECK(MPI_Wtime() - begin < 30);
    }
    return MPI_Finalize();
}
