/* `TIMED(name, size) statement` repeats the statement on all ranks, and prints "NAME@CORES SIZE MICROSECONDS": the time of
 * the slowest rank in the median batch. Rows whose names do not hold `only` are skipped. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cores.h"

#define WORLD MPI_COMM_WORLD
#define TIMED(name, size)                                                                                                 \
    for (struct timer timer = {name, size, 0, -1}; next_batch(&timer);)                                                   \
        for (long calls_left = timer.calls; calls_left > 0; calls_left--, serial++)

enum { BATCHES = 5, FIRST_CALLS = 10 };
static const double BATCH_SECONDS = 0.003;

static int rank, ranks;
static long serial;
static const char *only = "";
static MPI_Win line_window;

struct timer {
    const char *name;
    long size, calls;
    int batches, were_far;
    double start, seconds[BATCHES];
};

static int ascending(const void *a, const void *b) { return (*(double *)a > *(double *)b) - (*(double *)a < *(double *)b); }

/* The first batch warms up, and the next ones double until they last long enough to count. */
static int next_batch(struct timer *timer) {
    double seconds = MPI_Wtime() - timer->start;
    if (!strstr(timer->name, only)) return 0;
    MPI_Allreduce(MPI_IN_PLACE, &seconds, 1, MPI_DOUBLE, MPI_MAX, WORLD);
    if (timer->calls == 0) timer->calls = FIRST_CALLS, timer->were_far = cores_are_far(rank);
    else if (timer->batches < 0) timer->batches = 0;
    else if (timer->batches == 0 && seconds < BATCH_SECONDS) timer->calls *= 2;
    else timer->seconds[timer->batches++] = seconds;
    if (timer->batches == BATCHES) {
        qsort(timer->seconds, BATCHES, sizeof seconds, ascending);
        const char *cores = cores_since(timer->were_far, rank);
        double micros = 1e6 * timer->seconds[BATCHES / 2] / timer->calls;
        if (rank == 0 && strcmp(cores, "mixed")) printf("%s@%s %ld %.4g\n", timer->name, cores, timer->size, micros);
        return 0;
    }
    MPI_Barrier(WORLD);
    timer->start = MPI_Wtime();
    return 1;
}

static void start(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &ranks);
    if (argc > 1) only = argv[1];
    line_window = share_line();
}

static int finish_timing(void) {
    MPI_Win_free(&line_window);
    return MPI_Finalize();
}
