// A sum has the same bits in each call and form, before its communicator has a board and after, and however many other
// communicators have one. Rank 0 prints a digest of all ranks' sums, which `same_bits_under_limits.sh` compares between runs.
// ranks: 2 3 7 20
#include "forms.h"

enum { LONGEST = 70001, LENGTHS = 6, CALLS = 12, OTHERS = 80 };
static const int lengths[LENGTHS] = {1, 31, 300, 1100, 9000, LONGEST};
static double own[LONGEST], first[LONGEST], sums[LONGEST];
static MPI_Op own_sum;
static unsigned long digest;

static void add(void *left, void *right, int *count, MPI_Datatype *type) {
    for (int at = 0; at < *count; at++) ((double *)right)[at] += ((double *)left)[at];
}

static void allreduce(int len, MPI_Comm comm) { RUN(Allreduce, allreduce, own, sums, len, MPI_DOUBLE, MPI_SUM, comm); }
static void own_allreduce(int len, MPI_Comm comm) { RUN(Allreduce, allreduce, own, sums, len, MPI_DOUBLE, own_sum, comm); }
static void reduce(int len, MPI_Comm comm) { RUN(Reduce, reduce, own, sums, len, MPI_DOUBLE, MPI_SUM, size / 2, comm); }
static void scan(int len, MPI_Comm comm) { RUN(Scan, scan, own, sums, len, MPI_DOUBLE, MPI_SUM, comm); }

static void reduce_scatter(int len, MPI_Comm comm) {
    RUN(Reduce_scatter_block, reduce_scatter_block, own, sums, len / size, MPI_DOUBLE, MPI_SUM, comm);
}

static void repeat(void (*call)(int, MPI_Comm), int len) {
    MPI_Comm comm;
    MPI_Comm_dup(WORLD, &comm);
    // Short calls get a board only after some have gone by messages.
    for (int nth = 0; nth < (len < 1000 ? CALLS : 1) * FORMS; nth++) {
        form = nth % FORMS;
        memset(sums, 0, len * sizeof *sums);
        call(len, comm);
        if (nth == 0) memcpy(first, sums, len * sizeof *sums);
        CHECK(memcmp(sums, first, len * sizeof *sums) == 0);
    }
    for (size_t at = 0; at < len * sizeof *sums; at++) digest = digest * 31 + ((unsigned char *)sums)[at];
    MPI_Comm_free(&comm);
}

static unsigned long exercise(void) {
    void (*const calls[])(int, MPI_Comm) = {allreduce, own_allreduce, reduce, scan, reduce_scatter};
    digest = 0;
    for (size_t call = 0; call < sizeof calls / sizeof *calls; call++)
        for (int nth = 0; nth < LENGTHS; nth++) repeat(calls[call], lengths[nth]);
    return digest;
}

int main(void) {
    MPI_Comm others[OTHERS];
    start();
    MPI_Op_create(add, 1, &own_sum);
    srand(rank + 1);
    for (int at = 0; at < LONGEST; at++) own[at] = (rand() - RAND_MAX / 2) / 3.0 * (1 << rand() % 30);
    unsigned long alone = exercise(), all;
    for (int nth = 0; nth < OTHERS; nth++) MPI_Comm_dup(WORLD, &others[nth]), allreduce(1100, others[nth]);
    CHECK(exercise() == alone);
    for (int nth = 0; nth < OTHERS; nth++) MPI_Comm_free(&others[nth]);
    MPI_Reduce(&alone, &all, 1, MPI_UNSIGNED_LONG, MPI_SUM, 0, WORLD);
    if (rank == 0) printf("digest %lx\n", all);
    MPI_Op_free(&own_sum);
    return MPI_Finalize();
}
