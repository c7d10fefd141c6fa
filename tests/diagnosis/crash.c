// A crash comes with the stack of the rank, even when that has overflowed.
// ranks: 2
// abis: standard
// fails: SIGSEGV
// fails: the stack of rank 1
// fails: descend (
// fails: crash.c:
// fails:  times
#include "check.h"

static volatile int bottom = -1;

static int descend(volatile char *above, int depth) {
    volatile char room[4000];
    room[0] = *above;
    return depth == bottom ? 0 : descend(room, depth + 1) + room[0];
}

int main(void) {
    start();
    if (rank == 1) return descend(&(char){0}, 0);
    MPI_Finalize();
}
