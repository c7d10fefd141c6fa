// Short, long and mixed operations give the same results by every route, and locks exclude across routes.
// ranks: 2 4
#include <unistd.h>

#include "windows.h"

enum { BYTES = 3 << 20, SHORT_ONES = 20000 };

static unsigned char out[BYTES], in[BYTES];

static void fill(long len, int seed) {
    for (long i = 0; i < len; i++) out[i] = (i + seed) % 251;
}

/* The lengths lie around each change of method, and the shifts around the distances that the kernel copies slowly. */
static void long_copies(void) {
    long lengths[] = {8192, 8193, 32767, 32768, 100001, BYTES - 4096}, shifts[] = {0, 1, 16, 64, 4095};
    for (int i = 0; i < 6; i++)
        for (int j = 0; j < 5; j++) {
            long len = lengths[i], shift = (out - (unsigned char *)mine + shifts[j]) & 4095;
            fill(len, 5 * i + j + rank);
            MPI_Win_lock(MPI_LOCK_EXCLUSIVE, right, 0, win);
            MPI_Put(out, len, MPI_BYTE, right, at(right, shift), len, MPI_BYTE, win);
            MPI_Win_flush(right, win);
            in[len] = 255;
            MPI_Get(in, len + 1, MPI_BYTE, right, at(right, shift), len, MPI_BYTE, win);
            MPI_Win_unlock(right, win);
            CHECK(memcmp(in, out, len) == 0 && in[len] == 255);
        }
}

static void many_short_ones(void) {
    int *got = (int *)in;
    MPI_Win_lock_all(0, win);
    for (int i = 0, value; i < SHORT_ONES; i++) {
        value = i + rank;
        MPI_Put(&value, 1, MPI_INT, right, at(right, 4 * i), 1, MPI_INT, win);
        MPI_Win_flush_local(right, win);
    }
    MPI_Win_flush_all(win);
    for (int i = 0; i < SHORT_ONES; i++) MPI_Get(&got[i], 1, MPI_INT, right, at(right, 4 * i), 1, MPI_INT, win);
    MPI_Win_unlock_all(win);
    for (int i = 0; i < SHORT_ONES; i++) CHECK(got[i] == i + rank);
}

/* Round trips take a cache line of their own while the target waits in MPI. They keep their order with longer
 * operations, and when the target turns to computing. */
static void round_trips(void) {
    long one = 1, sum = 0, found[2], got;
    memset(out, 0, 800);
    MPI_Win_lock_all(0, win);
    for (long round = 0; round < 300; round++) {
        if (round % 100 == 20 * rank) usleep(3000);
        MPI_Put(&round, 1, MPI_LONG, right, at(right, 800), 1, MPI_LONG, win);
        MPI_Win_flush(right, win);
        if (round % 7 == 0) *(long *)out = round, sum += round, MPI_Accumulate(out, 100, MPI_LONG, right, at(right, 0), 100, MPI_LONG, MPI_SUM, win);
        MPI_Fetch_and_op(&one, &found[0], MPI_LONG, right, at(right, 0), MPI_SUM, win);
        if (round % 3 == 0) MPI_Accumulate(&one, 1, MPI_LONG, right, at(right, 0), 1, MPI_LONG, MPI_SUM, win);
        MPI_Win_flush_local(right, win);
        MPI_Fetch_and_op(NULL, &found[1], MPI_LONG, right, at(right, 0), MPI_NO_OP, win);
        MPI_Win_flush(right, win);
        MPI_Get(&got, 1, MPI_LONG, right, at(right, 800), 1, MPI_LONG, win);
        MPI_Win_flush(right, win);
        CHECK(got == round && found[0] == sum);
        sum += 1 + (round % 3 == 0);
        CHECK(found[1] == sum);
    }
    MPI_Win_unlock_all(win);
}

/* A long get reads its target late, and must have ended before a writer gets the lock. */
static void readers_see_whole_writes(void) {
    enum { LEN = 1 << 20 };
    for (int round = 0; round < 12; round++) {
        int target = round % size;
        memset(out, 16 * round + rank, LEN);
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, target, 0, win);
        MPI_Put(out, LEN, MPI_BYTE, target, at(target, 0), LEN, MPI_BYTE, win);
        MPI_Win_unlock(target, win);
        if ((round + rank) % 2) MPI_Win_lock_all(0, win);
        else MPI_Win_lock(MPI_LOCK_SHARED, target, 0, win);
        MPI_Get(in, LEN, MPI_BYTE, target, at(target, 0), LEN, MPI_BYTE, win);
        if ((round + rank) % 2) MPI_Win_unlock_all(win);
        else MPI_Win_unlock(target, win);
        CHECK(memcmp(in, in + 1, LEN - 1) == 0);
    }
}

static void a_lock_follows_a_fence(void) {
    for (int round = 0; round < 4; round++) {
        fill(BYTES, round + rank);
        MPI_Win_fence(0, win);
        MPI_Put(out, BYTES, MPI_BYTE, right, at(right, 0), BYTES, MPI_BYTE, win);
        MPI_Win_fence(MPI_MODE_NOSUCCEED, win);
        MPI_Win_lock(MPI_LOCK_SHARED, right, 0, win);
        MPI_Get(in, 65536, MPI_BYTE, right, at(right, BYTES - 65536), 65536, MPI_BYTE, win);
        MPI_Win_unlock(right, win);
        CHECK(memcmp(in, out + BYTES - 65536, 65536) == 0);
    }
}

/* Single elements are updated by atomic instructions, until one rank's longer accumulate ends that. */
static void atomics_give_way(void) {
    enum { ROUNDS = 3000 };
    double ones[2] = {1, 1}, before, *cells = mine;
    int one = 1;
    MPI_Win_fence(0, win);
    for (int round = 0; round < ROUNDS; round++) {
        MPI_Fetch_and_op(ones, &before, MPI_DOUBLE, 0, at(0, 0), MPI_SUM, win);
        MPI_Accumulate(&one, 1, MPI_INT, 0, at(0, 16), 1, MPI_INT, MPI_SUM, win);
        if (rank == 1 && round >= ROUNDS / 2) MPI_Accumulate(ones, 2, MPI_DOUBLE, 0, at(0, 0), 2, MPI_DOUBLE, MPI_SUM, win);
    }
    MPI_Win_fence(0, win);
    CHECK(rank > 0 || (cells[0] == size * ROUNDS + ROUNDS / 2 && cells[1] == ROUNDS / 2 && ((int *)mine)[4] == size * ROUNDS));
}

static void words_of_each_kind(void) {
    float halves[2] = {0.5f, 8}, found;
    int minus = -5, nine = 9, seen[3];
    MPI_Win_lock_all(0, win);
    MPI_Accumulate(&halves[0], 1, MPI_FLOAT, right, at(right, 4), 1, MPI_FLOAT, MPI_REPLACE, win);
    MPI_Accumulate(&halves[1], 1, MPI_FLOAT, right, at(right, 4), 1, MPI_FLOAT, MPI_PROD, win);
    MPI_Fetch_and_op(NULL, &found, MPI_FLOAT, right, at(right, 4), MPI_NO_OP, win);
    MPI_Accumulate(&minus, 1, MPI_INT, right, at(right, 0), 1, MPI_INT, MPI_MIN, win);
    MPI_Compare_and_swap(&minus, &nine, &seen[0], MPI_INT, right, at(right, 0), win);
    MPI_Compare_and_swap(&nine, &minus, &seen[1], MPI_INT, right, at(right, 0), win);
    MPI_Fetch_and_op(&minus, &seen[2], MPI_INT, right, at(right, 0), MPI_MAX, win);
    MPI_Win_unlock_all(win);
    CHECK(found == 4 && seen[0] == -5 && seen[1] == -5 && seen[2] == 9);
}

int main(void) {
    start();
    on_every_flavor(long_copies, BYTES);
    on_every_flavor(many_short_ones, 4 * SHORT_ONES);
    on_every_flavor(round_trips, 808);
    on_every_flavor(readers_see_whole_writes, 1 << 20);
    on_every_flavor(a_lock_follows_a_fence, BYTES);
    on_every_flavor(atomics_give_way, 24);
    on_every_flavor(words_of_each_kind, 8);
    return MPI_Finalize();
}
