// Memory that is attached from the heap needs no help from its owner, keeps accumulates in order, and is safe once detached.
// ranks: 2
// env: FERRY_BACKGROUND_PROGRESS=off
#include <unistd.h>

#include "check.h"

/* More than a member can show its host. */
enum { BLOCKS = 100 };

static MPI_Win win;
static long *blocks[BLOCKS];
static MPI_Aint at[BLOCKS];

static void attach(int block) {
    MPI_Alloc_mem(2 * sizeof(long), MPI_INFO_NULL, &blocks[block]);
    blocks[block][0] = blocks[block][1] = 0;
    MPI_Win_attach(win, blocks[block], 2 * sizeof(long));
    MPI_Get_address(blocks[block], &at[block]);
}

/* Rank 1 makes no call until the last of these has arrived. */
static void without_help(int block) {
    long five = 5, six = 6, found[3];
    if (rank == 1) {
        while (((volatile long *)blocks[block])[1] != 5) usleep(200);
        CHECK(blocks[block][0] == 6);
        return;
    }
    MPI_Fetch_and_op(&five, &found[0], MPI_LONG, 1, at[block], MPI_SUM, win);
    MPI_Compare_and_swap(&six, &five, &found[1], MPI_LONG, 1, at[block], win);
    MPI_Win_flush(1, win);
    MPI_Get(&found[2], 1, MPI_LONG, 1, at[block], 1, MPI_LONG, win);
    MPI_Win_flush(1, win);
    CHECK(found[0] == 0 && found[1] == 5 && found[2] == 6);
    MPI_Put(&five, 1, MPI_LONG, 1, at[block] + sizeof(long), 1, MPI_LONG, win);
    MPI_Win_flush(1, win);
}

/* The first accumulate spans all blocks, and so is a message. */
static void later_ones_do_not_overtake(void) {
    long values[BLOCKS], three = 3, found;
    MPI_Datatype firsts;
    MPI_Type_create_hindexed_block(BLOCKS, 1, at, MPI_LONG, &firsts);
    MPI_Type_commit(&firsts);
    for (int i = 0; i < BLOCKS; i++) values[i] = 10 + i;
    MPI_Accumulate(values, BLOCKS, MPI_LONG, 1, 0, 1, firsts, MPI_REPLACE, win);
    for (int i = 0; i < BLOCKS; i++) MPI_Accumulate(&three, 1, MPI_LONG, 1, at[i], 1, MPI_LONG, MPI_PROD, win);
    MPI_Win_flush(1, win);
    for (int i = 0; i < BLOCKS; i++) {
        MPI_Fetch_and_op(NULL, &found, MPI_LONG, 1, at[i], MPI_NO_OP, win);
        MPI_Win_flush(1, win);
        CHECK(found == 3 * values[i]);
    }
    MPI_Type_free(&firsts);
}

static void is_refused(MPI_Aint address, int count) {
    long values[] = {-1, -1};
    MPI_Put(values, count, MPI_LONG, 1, address, count, MPI_LONG, win);
    CHECK(MPI_Win_flush(1, win) == MPI_ERR_RMA_RANGE);
}

int main(void) {
    start();
    MPI_Win_create_dynamic(MPI_INFO_NULL, WORLD, &win);
    MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN);
    MPI_Win_lock_all(0, win);
    for (int i = 0; i < BLOCKS && rank == 1; i++) attach(i);
    MPI_Bcast(at, BLOCKS, MPI_AINT, 1, WORLD);
    without_help(3);
    MPI_Barrier(WORLD);
    if (rank == 0) later_ones_do_not_overtake();
    MPI_Barrier(WORLD);

    if (rank == 1) MPI_Win_detach(win, blocks[3]);
    MPI_Barrier(WORLD);
    if (rank == 0) is_refused(at[3], 1), is_refused(at[4] + sizeof(long), 2), is_refused(at[4] - sizeof(long), 2);
    MPI_Barrier(WORLD);
    CHECK(rank == 0 || (blocks[3][0] == 39 && blocks[4][0] == 42 && blocks[4][1] == 0));

    /* It takes the row that has come free. */
    if (rank == 1) attach(3);
    MPI_Bcast(at, BLOCKS, MPI_AINT, 1, WORLD);
    without_help(3);
    MPI_Win_unlock_all(win);
    MPI_Win_free(&win);
    return MPI_Finalize();
}
