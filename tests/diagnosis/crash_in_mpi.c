// A crash within MPI names the routine and its caller. A handler that the program set first stays in place.
// ranks: 1
// abis: standard
// fails: MPI_Pack
// fails: crash_in_mpi.c:19)
// fails: own handler
#include "check.h"
#include <signal.h>
#include <unistd.h>

static void handle(int number) { CHECK(write(2, "own handler\n", 12) == 12); }

int main(void) {
    char packed[64];
    int position = 0;
    signal(SIGFPE, handle);
    start();
    raise(SIGFPE);
    MPI_Pack((void *)4096, 8, MPI_INT, packed, sizeof packed, &position, WORLD);
    MPI_Finalize();
}
