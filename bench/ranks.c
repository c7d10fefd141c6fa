/* Prints the microseconds of processor time that one rank spends on an operation, and a rank's memory.
 * Run it on ever more ranks: flat figures mean that cost grows no faster than the job. See docs/performance.md. */
#include <mpi.h>
#include <stdio.h>
#include <time.h>

enum { WARM_UP = 10, ROUNDS = 20, LONG = 8192 };
#define WORLD MPI_COMM_WORLD

static int rank, ranks;
static double out[LONG], in[LONG];

static void ring(void) {
    int left = (rank + ranks - 1) % ranks, right = (rank + 1) % ranks;
    MPI_Sendrecv(out, 1, MPI_DOUBLE, right, 0, in, 1, MPI_DOUBLE, left, 0, WORLD, MPI_STATUS_IGNORE);
}

static void barrier(void) { MPI_Barrier(WORLD); }
static void allreduce(void) { MPI_Allreduce(out, in, 1, MPI_DOUBLE, MPI_SUM, WORLD); }
static void long_allreduce(void) { MPI_Allreduce(out, in, LONG, MPI_DOUBLE, MPI_SUM, WORLD); }
static void long_bcast(void) { MPI_Bcast(in, LONG, MPI_DOUBLE, 0, WORLD); }

static void split(void) {
    MPI_Comm half;
    MPI_Comm_split(WORLD, rank % 2, rank, &half);
    MPI_Comm_free(&half);
}

static void print_mean(const char *name, double own) {
    double sum;
    MPI_Reduce(&own, &sum, 1, MPI_DOUBLE, MPI_SUM, 0, WORLD);
    if (rank == 0) printf("%-20s %8.1f\n", name, sum / ranks);
}

static double microseconds(void) {
    struct timespec used;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used);
    return 1e6 * used.tv_sec + 1e-3 * used.tv_nsec;
}

static void measure(const char *name, void (*operation)(void)) {
    for (int round = 0; round < WARM_UP; round++) operation();
    MPI_Barrier(WORLD);
    double start = microseconds();
    for (int round = 0; round < ROUNDS; round++) operation();
    print_mean(name, (microseconds() - start) / ROUNDS);
}

/* Shared pages count in proportion. */
static double kibibytes(void) {
    char line[200];
    double size = 0;
    FILE *file = fopen("/proc/self/smaps_rollup", "r");
    if (!file) MPI_Abort(WORLD, 2);
    while (fgets(line, sizeof line, file) && sscanf(line, "Pss: %lf", &size) != 1) {}
    fclose(file);
    return size;
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &ranks);
    print_mean("start", microseconds());
    measure("ring", ring);
    measure("barrier", barrier);
    measure("allreduce_8B", allreduce);
    measure("allreduce_64KiB", long_allreduce);
    measure("bcast_64KiB", long_bcast);
    measure("comm_split", split);
    print_mean("memory_KiB", kibibytes());
    return MPI_Finalize();
}
