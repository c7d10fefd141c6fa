// A large job passes a ring, an allreduce and an all-to-all, and a rank pays only for the peers that it talks to.
// ranks: 256
// abis: standard
#include "check.h"
#include "footprint.h"

enum { ROUNDS = 20, WORDS = 512 };

static void ring(void) {
    int left = (rank + size - 1) % size, right = (rank + 1) % size, out[WORDS], in[WORDS];
    for (int round = 0; round < ROUNDS; round++) {
        for (int i = 0; i < WORDS; i++) out[i] = rank + round + i;
        MPI_Sendrecv(out, WORDS, MPI_INT, right, 0, in, WORDS, MPI_INT, left, 0, WORLD, MPI_STATUS_IGNORE);
        for (int i = 0; i < WORDS; i++) CHECK(in[i] == left + round + i);
    }
}

static void all_to_all(void) {
    int *out = malloc(size * sizeof *out), *in = malloc(size * sizeof *in);
    for (int peer = 0; peer < size; peer++) out[peer] = rank * size + peer;
    MPI_Alltoall(out, 1, MPI_INT, in, 1, MPI_INT, WORLD);
    for (int peer = 0; peer < size; peer++) CHECK(in[peer] == peer * size + rank);
    free(out);
    free(in);
}

int main(void) {
    int sum;
    start();
    ring();
    CHECK(kibibytes("RssShmem") < 2048);
    MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, WORLD);
    CHECK(sum == size * (size - 1) / 2);
    all_to_all();
    CHECK(kibibytes("RssAnon") < 4096);
    return MPI_Finalize();
}
