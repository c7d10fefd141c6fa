/* Times one pattern at sizes from 0 bytes up, in standard MPI only. See docs/performance.md.
 *
 * Usage: sweep PATTERN [LARGEST [SMALLEST]]. Prints "PATTERN RANKS BYTES MICROSECONDS CORES" for each size.
 * Powers of two use aligned buffers. The odd sizes just above and halfway between them use misaligned ones.
 * Every round sends fresh data and checks what arrives. For CORES, see cores.h. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cores.h"

enum { LINE = 64, PAGE = 4096, BATCHES = 5 };
static const double BATCH_SECONDS = 0.002;

static int rank, ranks;
static unsigned char *out, *in, serial;

static void stamp(unsigned char *buffer, long bytes) {
    for (long at = 0; at < bytes; at += LINE) buffer[at] = serial;
}

static void check(const unsigned char *buffer, long bytes, unsigned char expected) {
    int wrong = 0;
    for (long at = 0; at < bytes; at += LINE) wrong |= buffer[at] ^ expected;
    if (wrong) MPI_Abort(MPI_COMM_WORLD, 3);
}

/* Neighbours pair up. One call is there and back. */
static void pingpong(long bytes) {
    int peer = rank ^ 1;
    for (int sender = 0; sender < 2 && peer < ranks; sender++) {
        if (rank % 2 == sender) {
            stamp(out, bytes);
            MPI_Send(out, bytes, MPI_BYTE, peer, 0, MPI_COMM_WORLD);
        } else {
            MPI_Recv(in, bytes, MPI_BYTE, peer, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
            check(in, bytes, serial);
        }
    }
}

static void ring(long bytes) {
    int left = (rank + ranks - 1) % ranks, right = (rank + 1) % ranks;
    stamp(out, bytes);
    MPI_Sendrecv(out, bytes, MPI_BYTE, right, 0, in, bytes, MPI_BYTE, left, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    check(in, bytes, serial);
}

static void bcast(long bytes) {
    int root = serial % ranks;
    if (rank == root) stamp(in, bytes);
    MPI_Bcast(in, bytes, MPI_BYTE, root, MPI_COMM_WORLD);
    check(in, bytes, serial);
}

/* Only the lowest byte of each item is set, so the sums carry nothing into a byte that is checked. */
static void allreduce(long bytes) {
    long count = bytes / sizeof(unsigned);
    stamp(out, count * sizeof(unsigned));
    MPI_Allreduce(out, in, count, MPI_UNSIGNED, MPI_SUM, MPI_COMM_WORLD);
    check(in, count * sizeof(unsigned), serial * ranks);
}

static void alltoall(long bytes) {
    for (int peer = 0; peer < ranks; peer++) stamp(out + peer * bytes, bytes);
    MPI_Alltoall(out, bytes, MPI_BYTE, in, bytes, MPI_BYTE, MPI_COMM_WORLD);
    for (int peer = 0; peer < ranks; peer++) check(in + peer * bytes, bytes, serial);
}

static const struct Pattern {
    const char *name;
    void (*run)(long bytes);
    int messages, has_block_per_rank, alignment;
} PATTERNS[] = {
    {"pingpong", pingpong, 2, 0, 1},
    {"ring", ring, 1, 0, 1},
    {"bcast", bcast, 1, 0, 1},
    {"allreduce", allreduce, 1, 0, sizeof(unsigned)},
    {"alltoall", alltoall, 1, 1, 1},
};

static double batch(const struct Pattern *pattern, long bytes, long rounds) {
    MPI_Barrier(MPI_COMM_WORLD);
    double start = MPI_Wtime(), slowest;
    for (long round = 0; round < rounds; round++, serial++) pattern->run(bytes);
    double elapsed = MPI_Wtime() - start;
    MPI_Allreduce(&elapsed, &slowest, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    return slowest;
}

static int ascending(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static void measure(const struct Pattern *pattern, long bytes) {
    double times[BATCHES];
    long rounds = 1;
    batch(pattern, bytes, 2);
    while (batch(pattern, bytes, rounds) < BATCH_SECONDS) rounds *= 2;
    int far = cores_are_far(rank);
    for (int nth = 0; nth < BATCHES; nth++) times[nth] = batch(pattern, bytes, rounds);
    const char *cores = cores_since(far, rank);
    qsort(times, BATCHES, sizeof *times, ascending);
    double microseconds = 1e6 * times[BATCHES / 2] / rounds / pattern->messages;
    if (rank == 0) printf("%s %d %ld %.4g %s\n", pattern->name, ranks, bytes, microseconds, cores);
}

static void sweep(const struct Pattern *pattern, long smallest, long largest) {
    long room = (largest * (pattern->has_block_per_rank ? ranks : 1) / PAGE + 2) * PAGE;
    unsigned char *memory = aligned_alloc(PAGE, 2 * room);
    if (!memory) MPI_Abort(MPI_COMM_WORLD, 4);
    for (long power = smallest; power <= largest; power = power ? 2 * power : 8) {
        long sizes[] = {power, power + 1, power + power / 2 + 1};
        for (int nth = 0; nth < (power == 0 || power == largest ? 1 : 3); nth++) {
            out = memory + (nth ? 3 * pattern->alignment : 0);
            in = memory + room + (nth ? 5 * pattern->alignment : 0);
            if (pattern->alignment > 1) memset(out, 0, sizes[nth]);
            measure(pattern, sizes[nth]);
        }
    }
    free(memory);
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    MPI_Win window = share_line();
    const struct Pattern *pattern = PATTERNS, *end = PATTERNS + sizeof PATTERNS / sizeof *PATTERNS;
    while (pattern < end && (argc < 2 || strcmp(argv[1], pattern->name))) pattern++;
    if (pattern < end) sweep(pattern, argc > 3 ? atol(argv[3]) : 0, argc > 2 ? atol(argv[2]) : 64 << 20);
    else if (rank == 0) fputs("usage: sweep pingpong|ring|bcast|allreduce|alltoall [LARGEST [SMALLEST]]\n", stderr);
    MPI_Win_free(&window);
    MPI_Finalize();
    return pattern == end;
}
