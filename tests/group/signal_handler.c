// A group's size and rank can be read in a signal handler that interrupts the making and freeing of groups.
// ranks: 1
#include "check.h"
#include <signal.h>
#include <sys/time.h>

static MPI_Group own;
static volatile sig_atomic_t interruptions, mistakes;

static void interrupt(int number) {
    int members, nobody, place;
    (void)number;
    MPI_Group_size(own, &members);
    MPI_Group_size(MPI_GROUP_EMPTY, &nobody);
    MPI_Group_rank(own, &place);
    mistakes += members != 1 || nobody != 0 || place != 0;
    interruptions++;
}

int main(void) {
    start();
    MPI_Comm_group(MPI_COMM_SELF, &own);
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = interrupt}, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 100}, {0, 100}}, NULL);
    while (interruptions < 300) {
        MPI_Group copy;
        MPI_Group_union(own, own, &copy);
        MPI_Group_free(&copy);
    }
    signal(SIGALRM, SIG_IGN);
    CHECK(mistakes == 0);
    return MPI_Finalize();
}
