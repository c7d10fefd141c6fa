// Measures the constants of the collectives' cost model between two cores of one host, in nanoseconds.
// Each line is one round. Bind the two ranks at each distance in turn; a virtual machine's host may also move them.
// Usage: mpiexec -n 2 ./machine [ROUNDS]
#include <mpi.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { TRIES = 20, PASSES = 200, BYTES = 128 << 10, BURST = 8 };

static int rank;
static long turn;
static atomic_long *flag;
static char *stage, own[2][BYTES];

static void await_turn(void) {
    while (atomic_load(flag) != turn + rank) {}
}

static void pass_turn(void) {
    atomic_store_explicit(flag, turn + rank + 1, memory_order_release);
    turn += 2;
}

/* Both cores write one flag in turn. A pass takes two trips: the line goes to its writer, and back to its reader. */
static double line(void) {
    double start = MPI_Wtime();
    for (int pass = 0; pass < PASSES; pass += 2) await_turn(), pass_turn();
    return (MPI_Wtime() - start) / PASSES / 2;
}

static double copy_from(const char *source) {
    double start = MPI_Wtime();
    memcpy(own[0], source, BYTES);
    __asm__ volatile("" : : "r"(own) : "memory");
    return (MPI_Wtime() - start) / BYTES;
}

static double fetch(void) {
    await_turn();
    double time = rank == 0 ? copy_from(stage) : 0;
    if (rank == 1) memset(stage, (int)turn, BYTES);
    pass_turn();
    return time;
}

static double copy(void) { return copy_from(own[1]); }

/* A short burst finds room, so the root waits for nobody. */
static double burst(MPI_Comm comm) {
    long word = 0;
    await_turn();
    double start = MPI_Wtime();
    for (int nth = 0; nth < BURST; nth++) MPI_Bcast(&word, 1, MPI_LONG, 0, comm);
    double time = (MPI_Wtime() - start) / BURST;
    pass_turn();
    return time;
}

/* A communicator's first eight calls send messages, and the later ones post on a board. */
static double message(void) {
    MPI_Comm fresh;
    MPI_Comm_dup(MPI_COMM_WORLD, &fresh);
    double time = burst(fresh);
    MPI_Comm_free(&fresh);
    return time;
}

static double post(void) { return burst(MPI_COMM_WORLD); }

static int ascending(const void *one, const void *other) {
    return (*(const double *)one > *(const double *)other) - (*(const double *)one < *(const double *)other);
}

static double median(double (*measure)(void)) {
    double times[TRIES];
    for (int nth = 0; nth < TRIES; nth++) times[nth] = 1e9 * measure();
    qsort(times, TRIES, sizeof *times, ascending);
    return times[TRIES / 2];
}

int main(int argc, char **argv) {
    MPI_Win window;
    MPI_Aint len;
    int size, unit;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    if (size != 2) return fputs("machine takes two ranks\n", stderr), MPI_Abort(MPI_COMM_WORLD, 2);
    MPI_Win_allocate_shared(rank == 0 ? 4096 + BYTES : 0, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &flag, &window);
    MPI_Win_shared_query(window, 0, &len, &unit, &flag);
    stage = (char *)flag + 4096;
    memset(own, 1, sizeof own);
    if (rank == 0) atomic_store(flag, 0), puts("line fetch/byte copy/byte message post");
    for (int call = 0; call < 2 * BURST; call++) MPI_Barrier(MPI_COMM_WORLD);
    for (int rounds = argc > 1 ? atoi(argv[1]) : 10; rounds > 0; rounds--) {
        double (*const measures[])(void) = {line, fetch, copy, message, post};
        for (size_t nth = 0; nth < sizeof measures / sizeof *measures; nth++) {
            double time = median(measures[nth]);
            if (rank == 0) printf("%.3g%c", time, measures[nth] == post ? '\n' : ' ');
        }
    }
    MPI_Win_free(&window);
    return MPI_Finalize();
}
