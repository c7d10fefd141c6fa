// The algorithms for long data and for many ranks, which run only where every rank has a core.
// ranks: 3 6 18
// env: FERRY_PRETEND_MACHINE=sockets=2,numa=8,l3=16,cores=128
#include "check.h"

enum { MOST_RANKS = 18, SHARE = 9000 };
static unsigned out[MOST_RANKS * SHARE], in[MOST_RANKS * SHARE];

/* Each word is the map from x to low * x + high, on 16 bits. */
static unsigned composed(unsigned left, unsigned right) {
    unsigned factor = right & 0xffff;
    return (left * factor & 0xffff) | ((left >> 16) * factor + (right >> 16)) << 16;
}

static void compose(void *left, void *right, int *count, MPI_Datatype *type) {
    unsigned *results = right;
    for (int at = 0; at < *count; at++) results[at] = composed(((unsigned *)left)[at], results[at]);
}

static unsigned word(int from, int at) { return (from * 40503u + at) * 2654435761u | 1; }

static void trade(int share) {
    MPI_Request request;
    MPI_Iallgather(out, share, MPI_UNSIGNED, in, share, MPI_UNSIGNED, WORLD, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    for (int at = 0; at < size * share; at++) CHECK(in[at] == word(at / share, at % share));
    MPI_Ialltoall(out, share, MPI_UNSIGNED, in, share, MPI_UNSIGNED, WORLD, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    for (int at = 0; at < size * share; at++) CHECK(in[at] == word(at / share, rank * share + at % share));
}

static void reduce_in_rank_order(int share, MPI_Op op) {
    MPI_Reduce_scatter_block(out, in, share, MPI_UNSIGNED, op, WORLD);
    for (int at = 0; at < share; at++) {
        unsigned expected = 1;
        for (int from = 0; from < size; from++) expected = composed(expected, word(from, rank * share + at));
        CHECK(in[at] == expected);
    }
}

int main(void) {
    MPI_Op op;
    start();
    MPI_Op_create(compose, 0, &op);
    for (int at = 0; at < size * SHARE; at++) out[at] = word(rank, at);
    for (int share = 9; share <= SHARE; share *= 1000) {
        trade(share);
        reduce_in_rank_order(share, op);
    }
    MPI_Op_free(&op);
    return MPI_Finalize();
}
