// With acc_single_intrinsic, accumulates of every shape stay atomic and in order, whether adapters do them or not.
// ranks: 3
#include <stddef.h>

#include "check.h"

enum { ROUNDS = 12, LONGS = 300 };

typedef struct {
    long counter, longs[LONGS], swapped, ordered[8];
    double sum;
    int most, bits;
    short small;
} Cells;

static MPI_Win win;
#define AT(field) offsetof(Cells, field)

static void mixed_calls_lose_no_update(Cells *cells) {
    static long ones[LONGS + 1], before[LONGS + 1];
    long tickets[ROUNDS];
    double half = 0.5;
    int value = 100 - rank, bit = 1 << rank;
    short one = 1;
    MPI_Datatype evens;
    MPI_Type_vector(4, 1, 2, MPI_LONG, &evens);
    MPI_Type_commit(&evens);
    for (int i = 0; i <= LONGS; i++) ones[i] = 1;
    MPI_Win_fence(0, win);
    for (int round = 0; round < ROUNDS; round++) {
        MPI_Fetch_and_op(ones, &tickets[round], MPI_LONG, 0, AT(counter), MPI_SUM, win);
        MPI_Accumulate(ones, 4, MPI_LONG, 0, AT(counter), 1, evens, MPI_SUM, win);
        MPI_Accumulate(&half, 1, MPI_DOUBLE, 0, AT(sum), 1, MPI_DOUBLE, MPI_SUM, win);
        MPI_Accumulate(&one, 1, MPI_SHORT, 0, AT(small), 1, MPI_SHORT, MPI_SUM, win);
    }
    /* The last element is only fetched. */
    MPI_Get_accumulate(ones, LONGS, MPI_LONG, before, LONGS + 1, MPI_LONG, 0, AT(counter), LONGS + 1, MPI_LONG, MPI_SUM, win);
    MPI_Accumulate(&value, 1, MPI_INT, 0, AT(most), 1, MPI_INT, MPI_MAX, win);
    MPI_Accumulate(&bit, 1, MPI_INT, 0, AT(bits), 1, MPI_INT, MPI_BOR, win);
    MPI_Win_fence(MPI_MODE_NOSUCCEED, win);
    MPI_Type_free(&evens);
    for (int round = 1; round < ROUNDS; round++) CHECK(tickets[round] > tickets[round - 1] + 1);
    CHECK(before[0] >= 2 * ROUNDS && before[2] >= ROUNDS && before[LONGS - 1] < size && before[LONGS] == 0);
    if (rank > 0) return;
    CHECK(cells->counter == size * (2 * ROUNDS + 1) && cells->sum == size * ROUNDS / 2 && cells->small == size * ROUNDS);
    CHECK(cells->most == 100 && cells->bits == (1 << size) - 1 && cells->longs[LONGS - 1] == 0);
    for (int i = 0; i < LONGS - 1; i++) CHECK(cells->longs[i] == size * (i < 6 && i % 2 ? ROUNDS + 1 : 1));
}

static void swaps_count_and_order_is_kept(void) {
    long seen = 0, next, found, values[] = {7, 3, 5};
    MPI_Aint own = AT(ordered) + rank * sizeof(long);
    MPI_Win_lock_all(0, win);
    for (int won = 0; won < ROUNDS; seen = found) {
        next = seen + 1;
        MPI_Compare_and_swap(&next, &seen, &found, MPI_LONG, 0, AT(swapped), win);
        MPI_Win_flush(0, win);
        if (found == seen) won++, found = next;
    }
    MPI_Accumulate(&values[0], 1, MPI_LONG, 0, own, 1, MPI_LONG, MPI_REPLACE, win);
    MPI_Accumulate(&values[1], 1, MPI_LONG, 0, own, 1, MPI_LONG, MPI_PROD, win);
    MPI_Accumulate(&values[2], 1, MPI_LONG, 0, own, 1, MPI_LONG, MPI_BXOR, win);
    MPI_Fetch_and_op(NULL, &seen, MPI_LONG, 0, own, MPI_NO_OP, win);
    MPI_Barrier(WORLD);
    MPI_Fetch_and_op(NULL, &found, MPI_LONG, 0, AT(swapped), MPI_NO_OP, win);
    MPI_Win_unlock_all(win);
    CHECK(seen == (7 * 3 ^ 5) && found == size * ROUNDS);
}

/* With an argument, the adapters must do the accumulates. */
int main(int argc, char **argv) {
    Cells *cells;
    MPI_Info hints;
    char in_use[8];
    int len = sizeof in_use, is_there;
    start();
    MPI_Info_create(&hints);
    MPI_Info_set(hints, "acc_single_intrinsic", "true");
    MPI_Win_allocate(rank == 0 ? sizeof *cells : 0, 1, hints, WORLD, &cells, &win);
    MPI_Info_free(&hints);
    MPI_Win_get_info(win, &hints);
    MPI_Info_get_string(hints, "acc_single_intrinsic", &len, in_use, &is_there);
    MPI_Info_free(&hints);
    CHECK(is_there && strcmp(in_use, argc > 1 ? "true" : "false") == 0);
    if (rank == 0) memset(cells, 0, sizeof *cells);
    mixed_calls_lose_no_update(cells);
    MPI_Barrier(WORLD);
    swaps_count_and_order_is_kept();

    MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN);
    MPI_Win_lock_all(0, win);
    CHECK(MPI_Accumulate(&len, 1, MPI_INT, 0, 1, 1, MPI_INT, MPI_SUM, win) == (argc > 1 ? MPI_ERR_DISP : MPI_SUCCESS));
    CHECK(MPI_Accumulate(in_use, 6, MPI_BYTE, 0, 0, 1, MPI_LONG, MPI_REPLACE, win) == (argc > 1 ? MPI_ERR_TYPE : MPI_SUCCESS));
    /* A request ends though later operations never cease. */
    MPI_Request request;
    MPI_Rget_accumulate(NULL, 0, MPI_INT, &len, 1, MPI_INT, 0, 8, 1, MPI_INT, MPI_NO_OP, win, &request);
    for (int is_done = 0; !is_done; MPI_Test(&request, &is_done, MPI_STATUS_IGNORE))
        MPI_Accumulate(&rank, 1, MPI_INT, 0, 8, 1, MPI_INT, MPI_SUM, win);
    MPI_Win_unlock_all(win);
    MPI_Win_free(&win);
    return MPI_Finalize();
}
