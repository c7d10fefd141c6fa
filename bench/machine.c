// Measures the constants of the collectives' cost model between two cores of one host, in nanoseconds.
// Each line is one round. Bind the two ranks at each distance in turn; a virtual machine's host may also move them.
// Usage: mpiexec -n 2 ./machine [ROUNDS]. A call posts on a board. Under `prlimit --fsize=1000000000` it sends a message.
#include <mpi.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { TRIES = 20, PASSES = 200, BYTES = 128 << 10, BURST = 8, FLAGS = 30, PAGE = 4096 };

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
    if (rank == 1) memset(stage, (int)(turn % 100), BYTES);
    pass_turn();
    return time;
}

static double copy(void) { return copy_from(own[1]); }

/* How many misses overlap, when a core looks at flags that lie on different pages and have all been set. */
static double overlap(void) {
    double trip = line();
    await_turn();
    double start = MPI_Wtime();
    for (int nth = 0; nth < FLAGS; nth++) {
        atomic_long *other = (atomic_long *)(stage + nth * (PAGE + 128) % BYTES);
        if (rank == 1) atomic_store(other, turn);
        else if (atomic_load(other) == -1) abort();
    }
    atomic_thread_fence(memory_order_seq_cst);
    double time = MPI_Wtime() - start;
    pass_turn();
    return 1e-9 * FLAGS * trip / time;
}

/* A short burst finds room, so the root waits for nobody. */
static double call(void) {
    long word = 0;
    await_turn();
    double start = MPI_Wtime();
    for (int nth = 0; nth < BURST; nth++) MPI_Bcast(&word, 1, MPI_LONG, 0, MPI_COMM_WORLD);
    double time = (MPI_Wtime() - start) / BURST;
    pass_turn();
    return time;
}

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
    MPI_Win_allocate_shared(rank == 0 ? PAGE + BYTES : 0, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &flag, &window);
    MPI_Win_shared_query(window, 0, &len, &unit, &flag);
    stage = (char *)flag + PAGE;
    memset(own, 1, sizeof own);
    if (rank == 0) atomic_store(flag, 0), puts("line fetch/byte copy/byte overlap call");
    MPI_Barrier(MPI_COMM_WORLD);
    for (int rounds = argc > 1 ? atoi(argv[1]) : 10; rounds > 0; rounds--) {
        double (*const measures[])(void) = {line, fetch, copy, overlap, call};
        for (size_t nth = 0; nth < sizeof measures / sizeof *measures; nth++) {
            double time = median(measures[nth]);
            if (rank == 0) printf("%.3g%c", time, measures[nth] == call ? '\n' : ' ');
        }
    }
    MPI_Win_free(&window);
    return MPI_Finalize();
}
