// Accumulates are atomic for each element, whatever their length, type and call, and keep their order.
// ranks: 1 3
#include "windows.h"

enum { LONGS = 20000, ROUNDS = 2000, PAIRS = 9000 };

static void mixed_calls_lose_no_update(void) {
    static long ones[LONGS], before[ROUNDS];
    long *cells = mine, last = 8 * (LONGS - 2);
    MPI_Datatype evens;
    MPI_Type_vector(LONGS / 2, 1, 2, MPI_LONG, &evens);
    MPI_Type_commit(&evens);
    for (int i = 0; i < LONGS; i++) ones[i] = 1;
    MPI_Win_fence(0, win);
    for (int round = 0; round < ROUNDS; round++) {
        MPI_Fetch_and_op(ones, &before[round], MPI_LONG, 0, at(0, last), MPI_SUM, win);
        if (round % 100 == 0) MPI_Accumulate(ones, LONGS, MPI_LONG, 0, at(0, 0), LONGS, MPI_LONG, MPI_SUM, win);
        if (round % 200 == 0) MPI_Accumulate(ones, LONGS / 2, MPI_LONG, 0, at(0, 0), 1, evens, MPI_SUM, win);
    }
    MPI_Type_free(&evens);
    MPI_Win_fence(0, win);
    for (int round = 1; round < ROUNDS; round++) CHECK(before[round] > before[round - 1]);
    for (int i = 0; i < LONGS && rank == 0; i++) CHECK(cells[i] == size * (i == LONGS - 2 ? ROUNDS + 30 : i % 2 ? 20 : 30));
}

static void swaps_count_exactly(void) {
    short seen = 0, next, found;
    MPI_Win_lock_all(0, win);
    for (int won = 0; won < 100; seen = found) {
        next = seen + 1;
        MPI_Compare_and_swap(&next, &seen, &found, MPI_SHORT, 0, at(0, 1), win);
        MPI_Win_flush(0, win);
        if (found == seen) won++, found = next;
    }
    MPI_Barrier(WORLD);
    MPI_Get_accumulate(NULL, -1, MPI_DATATYPE_NULL, &found, 1, MPI_SHORT, 0, at(0, 1), 1, MPI_SHORT, MPI_NO_OP, win);
    MPI_Win_unlock_all(win);
    CHECK(found == 100 * size);
}

/* Integers wrap around, need no alignment and leave their neighbours alone. */
static void fetches_of_each_width(void) {
    MPI_Datatype types[] = {MPI_INT8_T, MPI_UINT16_T, MPI_INT32_T, MPI_UINT32_T, MPI_INT64_T, MPI_UINT64_T};
    MPI_Win_lock_all(0, win);
    for (int i = 0, width; i < 6; i++) {
        unsigned long all = -1, three = 3, zero = 0, found[3] = {0};
        char left_over[10];
        MPI_Type_size(types[i], &width);
        MPI_Fetch_and_op(&all, &found[0], types[i], right, at(right, 1), MPI_REPLACE, win);
        MPI_Fetch_and_op(&three, &found[1], types[i], right, at(right, 1), MPI_SUM, win);
        MPI_Fetch_and_op(&zero, &found[2], types[i], right, at(right, 1), MPI_REPLACE, win);
        MPI_Win_flush(right, win);
        MPI_Get(left_over, 10, MPI_CHAR, right, at(right, 0), 10, MPI_CHAR, win);
        MPI_Win_flush(right, win);
        CHECK(found[0] == 0 && found[1] == all >> (64 - 8 * width) && found[2] == 2);
        CHECK(memcmp(left_over, (char[10]){0}, 10) == 0);
    }
    MPI_Win_unlock_all(win);
}

/* The runs of an array of these never end where an element does. */
typedef struct { short value; int index; } Pair;

static void padded_pairs(void) {
    static Pair offered[PAIRS], before[PAIRS];
    Pair *cells = mine;
    for (int i = 0; i < PAIRS; i++) offered[i] = (Pair){i % size == rank ? 1000 + i : 1, rank};
    MPI_Win_fence(0, win);
    MPI_Get_accumulate(offered, PAIRS, MPI_SHORT_INT, before, PAIRS, MPI_SHORT_INT, 0, at(0, 0), PAIRS, MPI_SHORT_INT,
                       MPI_MAXLOC, win);
    MPI_Win_fence(0, win);
    for (int i = 0; i < PAIRS; i++) {
        CHECK(before[i].value <= 1 || (before[i].value == 1000 + i && before[i].index == i % size));
        CHECK(rank > 0 || (cells[i].value == 1000 + i && cells[i].index == i % size));
    }
}

static void order_is_kept(void) {
    static long values[LONGS];
    long three = 3, found, last = 8 * (LONGS - 1);
    values[LONGS - 1] = 7;
    MPI_Win_lock(MPI_LOCK_SHARED, right, 0, win);
    for (int i = 0; i < 8; i++)
        MPI_Accumulate(values, LONGS, MPI_LONG, right, at(right, 0), LONGS, MPI_LONG, i ? MPI_SUM : MPI_REPLACE, win);
    MPI_Accumulate(&three, 1, MPI_LONG, right, at(right, last), 1, MPI_LONG, MPI_PROD, win);
    MPI_Fetch_and_op(NULL, &found, MPI_LONG, right, at(right, last), MPI_NO_OP, win);
    MPI_Win_unlock(right, win);
    CHECK(found == 8 * 7 * 3);
}

int main(void) {
    start();
    on_every_flavor(mixed_calls_lose_no_update, 8 * LONGS);
    on_every_flavor(swaps_count_exactly, 3);
    on_every_flavor(fetches_of_each_width, 10);
    on_every_flavor(padded_pairs, sizeof(Pair) * PAIRS);
    on_every_flavor(order_is_kept, 8 * LONGS);
    return MPI_Finalize();
}
