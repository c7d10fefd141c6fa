// `ferry status` and `--timeout` show who waits and who runs. With detection off, the deadlock that follows stays.
// ranks: 1
// abis: standard
// env: FERRY_DETECT_DEADLOCK=off
#include "check.h"
#include <unistd.h>

static char said[1 << 14];

static void hang(void) {
    start();
    if (rank == 2) sleep(3);
    MPI_Recv(NULL, 0, MPI_INT, 2, 4, WORLD, MPI_STATUS_IGNORE);
}

/* It starts a job of its own, with the `ferry` program that is its parent, and asks about that job alone. */
int main(int argc, char **argv) {
    char script[4096];
    if (argc > 1) return hang(), 1;
    snprintf(script, sizeof script,
             "ferry=$(readlink /proc/%d/exe); \"$ferry\" mpiexec --timeout 7 -n 3 '%s' hang 2>&1 & job=$!; "
             "sleep 1; \"$ferry\" status $job; wait $job; echo code $?; \"$ferry\" status $job 2>&1",
             getppid(), argv[0]);
    FILE *output = popen(script, "r");
    fwrite(said, 1, fread(said, 1, sizeof said - 1, output), stdout);
    const char *rest = said, *wanted[] = {
        "size 3", "ranks 0-1: in MPI_Recv for ", "receives from rank 2 with tag 4", "rank 2: running",
        "time limit of 7 s", "ranks 0-2: in MPI_Recv for ", "code 124", "is no running mpiexec of yours"};
    for (size_t i = 0; i < sizeof wanted / sizeof *wanted; i++) CHECK((rest = strstr(rest, wanted[i])) != NULL);
}
