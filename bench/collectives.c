/* Times every collective, short and long and in each form, in standard MPI only. `bench/beside` runs it.
 * A size is the bytes of the vector, or of one block. Roots take turns, except in the `one_root` rows.
 * Every call sends fresh data and checks what arrives. */
#include "timer.h"

enum { WORDS_PER_LINE = 8, MOST_BYTES = 16 << 20, LONGEST = 2 << 20 };

static int words, *counts, *starts;
static long *out, *in;
static MPI_Op own_sum;
static MPI_Comm ring;
static MPI_Request request;

static long *stamped(long *buffer, long count) {
    for (long at = 0; at < count; at += WORDS_PER_LINE) buffer[at] = serial;
    return buffer;
}

static void check(long count, long expected) {
    long wrong = 0;
    for (long at = 0; at < count; at += WORDS_PER_LINE) wrong |= in[at] ^ expected;
    if (wrong) MPI_Abort(WORLD, 3);
}

static int root(void) { return serial % ranks; }
static long all(void) { return (long)words * ranks; }
static void finish(void) { MPI_Wait(&request, MPI_STATUS_IGNORE); }

/* A short block is less than a line, so each is stamped by itself. */
static long *blocks(void) {
    for (int block = 0; block < ranks; block++) stamped(out + (long)block * words, words);
    return out;
}

static void add(void *left, void *right, int *count, MPI_Datatype *type) {
    (void)type;
    for (int at = 0; at < *count; at++) ((long *)right)[at] += ((long *)left)[at];
}

static void barrier(void) { MPI_Barrier(WORLD); }

static void ibarrier(void) {
    MPI_Ibarrier(WORLD, &request);
    finish();
}

static void bcast(void) {
    MPI_Bcast(rank == root() ? stamped(in, words) : in, words, MPI_LONG, root(), WORLD);
    check(words, serial);
}

static void one_root_bcast(void) {
    MPI_Bcast(rank == 0 ? stamped(in, words) : in, words, MPI_LONG, 0, WORLD);
    check(words, serial);
}

static void one_root_reduce(void) {
    MPI_Reduce(stamped(out, words), in, words, MPI_LONG, MPI_SUM, 0, WORLD);
    check(rank == 0 ? words : 0, ranks * serial);
}

static void ibcast(void) {
    MPI_Ibcast(rank == root() ? stamped(in, words) : in, words, MPI_LONG, root(), WORLD, &request);
    finish();
    check(words, serial);
}

static void reduce(void) {
    MPI_Reduce(stamped(out, words), in, words, MPI_LONG, MPI_SUM, root(), WORLD);
    check(rank == root() ? words : 0, ranks * serial);
}

static void allreduce(void) {
    MPI_Allreduce(stamped(out, words), in, words, MPI_LONG, MPI_SUM, WORLD);
    check(words, ranks * serial);
}

static void user_allreduce(void) {
    MPI_Allreduce(stamped(out, words), in, words, MPI_LONG, own_sum, WORLD);
    check(words, ranks * serial);
}

static void iallreduce(void) {
    MPI_Iallreduce(stamped(out, words), in, words, MPI_LONG, MPI_SUM, WORLD, &request);
    finish();
    check(words, ranks * serial);
}

static void persistent_allreduce(void) {
    stamped(out, words);
    MPI_Start(&request);
    finish();
    check(words, ranks * serial);
}

static void reduce_scatter(void) {
    MPI_Reduce_scatter_block(blocks(), in, words, MPI_LONG, MPI_SUM, WORLD);
    check(words, ranks * serial);
}

static void scan(void) {
    MPI_Scan(stamped(out, words), in, words, MPI_LONG, MPI_SUM, WORLD);
    check(words, (rank + 1) * serial);
}

static void gather(void) {
    MPI_Gather(stamped(out, words), words, MPI_LONG, in, words, MPI_LONG, root(), WORLD);
    check(rank == root() ? all() : 0, serial);
}

static void scatter(void) {
    MPI_Scatter(rank == root() ? blocks() : out, words, MPI_LONG, in, words, MPI_LONG, root(), WORLD);
    check(words, serial);
}

static void allgather(void) {
    MPI_Allgather(stamped(out, words), words, MPI_LONG, in, words, MPI_LONG, WORLD);
    check(all(), serial);
}

static void allgatherv(void) {
    MPI_Allgatherv(stamped(out, words), words, MPI_LONG, in, counts, starts, MPI_LONG, WORLD);
    check(all(), serial);
}

static void alltoall(void) {
    MPI_Alltoall(blocks(), words, MPI_LONG, in, words, MPI_LONG, WORLD);
    check(all(), serial);
}

static void alltoallv(void) {
    MPI_Alltoallv(blocks(), counts, starts, MPI_LONG, in, counts, starts, MPI_LONG, WORLD);
    check(all(), serial);
}

static void neighbor_allgather(void) {
    MPI_Neighbor_allgather(stamped(out, words), words, MPI_LONG, in, words, MPI_LONG, ring);
    check(2 * words, serial);
}

enum length { NONE, VECTOR, BLOCKS };
#define ROW(call, length) {#call, call, length}
static const struct {
    const char *name;
    void (*call)(void);
    enum length length;
} rows[] = {
    ROW(barrier, NONE), ROW(ibarrier, NONE), ROW(bcast, VECTOR), ROW(ibcast, VECTOR), ROW(reduce, VECTOR),
    ROW(one_root_bcast, VECTOR), ROW(one_root_reduce, VECTOR),
    ROW(allreduce, VECTOR), ROW(user_allreduce, VECTOR), ROW(iallreduce, VECTOR), ROW(persistent_allreduce, VECTOR),
    ROW(reduce_scatter, BLOCKS), ROW(scan, VECTOR), ROW(gather, BLOCKS), ROW(scatter, BLOCKS), ROW(allgather, BLOCKS),
    ROW(allgatherv, BLOCKS), ROW(alltoall, BLOCKS), ROW(alltoallv, BLOCKS), ROW(neighbor_allgather, VECTOR),
};

static void time_row(int row, long bytes) {
    int is_persistent = rows[row].call == persistent_allreduce;
    words = bytes / sizeof(long);
    for (int block = 0; block < ranks; block++) counts[block] = words, starts[block] = block * words;
#if MPI_VERSION >= 4 || OMPI_MAJOR_VERSION >= 5
    if (is_persistent) MPI_Allreduce_init(out, in, words, MPI_LONG, MPI_SUM, WORLD, MPI_INFO_NULL, &request);
#else
    if (is_persistent) return;
#endif
    TIMED(rows[row].name, bytes) rows[row].call();
    if (is_persistent) MPI_Request_free(&request);
}

int main(int argc, char **argv) {
    start(argc, argv);
    out = calloc(1, MOST_BYTES), in = calloc(1, MOST_BYTES);
    counts = calloc(ranks, sizeof(int)), starts = calloc(ranks, sizeof(int));
    MPI_Op_create(add, 1, &own_sum);
    MPI_Cart_create(WORLD, 1, &ranks, (int[]){1}, 0, &ring);
    for (int row = 0; row < (int)(sizeof rows / sizeof *rows); row++) {
        long most = rows[row].length == BLOCKS && MOST_BYTES / ranks < LONGEST ? MOST_BYTES / ranks : LONGEST;
        if (rows[row].length == NONE) time_row(row, 0);
        for (long bytes = sizeof(long); rows[row].length != NONE && bytes <= most; bytes *= 8) time_row(row, bytes);
    }
    return finish_timing();
}
