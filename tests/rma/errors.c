// A bad argument, an access outside the window and a call outside its epoch fail at the origin, and change nothing.
// ranks: 2
#include "windows.h"

static int word = 1, words[17];

#define PUT(target, byte) MPI_Put(&word, 1, MPI_INT, target, byte, 1, MPI_INT, win)
#define OUT_OF_TURN(call) CHECK_FAILS(MPI_ERR_RMA_SYNC, call)

static void never_called(void *in, void *inout, int *count, MPI_Datatype *type) { abort(); }

static void bad_epochs(void) {
    MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN);
    OUT_OF_TURN(PUT(right, at(right, 0)));
    OUT_OF_TURN(MPI_Fetch_and_op(&word, words, MPI_INT, right, at(right, 0), MPI_SUM, win));
    OUT_OF_TURN(MPI_Win_unlock(right, win));
    OUT_OF_TURN(MPI_Win_unlock_all(win));
    OUT_OF_TURN(MPI_Win_flush(right, win));
    OUT_OF_TURN(MPI_Win_flush_local_all(win));
    OUT_OF_TURN(MPI_Win_complete(win));
    OUT_OF_TURN(MPI_Win_wait(win));
    OUT_OF_TURN(MPI_Win_test(win, words));
    CHECK_FAILS(MPI_ERR_LOCKTYPE, MPI_Win_lock(-7, right, 0, win));
    CHECK_FAILS(MPI_ERR_RANK, MPI_Win_lock(MPI_LOCK_SHARED, size, 0, win));
    CHECK_FAILS(MPI_ERR_ASSERT, MPI_Win_fence(1 << 20, win));

    MPI_Win_lock(MPI_LOCK_SHARED, right, 0, win);
    OUT_OF_TURN(PUT(rank, at(rank, 0)));
    OUT_OF_TURN(MPI_Win_lock(MPI_LOCK_SHARED, right, 0, win));
    OUT_OF_TURN(MPI_Win_lock_all(0, win));
    OUT_OF_TURN(MPI_Win_start(MPI_GROUP_EMPTY, 0, win));
    OUT_OF_TURN(MPI_Win_fence(0, win));
    OUT_OF_TURN(MPI_Win_free(&win));
    MPI_Win_unlock(right, win);

    MPI_Win_fence(0, win);
    MPI_Get(words, 1, MPI_INT, right, at(right, 0), 1, MPI_INT, win);
    OUT_OF_TURN(MPI_Win_lock(MPI_LOCK_SHARED, right, 0, win));
    MPI_Win_fence(MPI_MODE_NOSUCCEED, win);
    OUT_OF_TURN(PUT(right, at(right, 0)));
}

static void bad_accesses(void) {
    MPI_Aint first = at(right, 0);
    MPI_Datatype raw;
    MPI_Op own;
    MPI_Type_contiguous(1, MPI_INT, &raw);
    MPI_Op_create(never_called, 1, &own);
    MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN);
    MPI_Win_lock_all(0, win);
    CHECK_FAILS(MPI_ERR_RANK, PUT(size, first));
    CHECK_FAILS(MPI_ERR_RANK, PUT(MPI_ANY_SOURCE, first));
    CHECK_FAILS(MPI_ERR_COUNT, MPI_Put(&word, 1, MPI_INT, right, first, -1, MPI_INT, win));
    CHECK_FAILS(MPI_ERR_TYPE, MPI_Put(&word, 1, MPI_INT, right, first, 1, raw, win));
    CHECK_FAILS(MPI_ERR_BUFFER, MPI_Get(NULL, 1, MPI_INT, right, first, 1, MPI_INT, win));
    CHECK_FAILS(MPI_ERR_BUFFER, MPI_Fetch_and_op(&word, NULL, MPI_INT, right, first, MPI_SUM, win));
    CHECK_FAILS(MPI_ERR_TRUNCATE, MPI_Put(words, 2, MPI_INT, right, first, 1, MPI_INT, win));
    CHECK_FAILS(MPI_ERR_TRUNCATE, MPI_Get(words, 1, MPI_INT, right, first, 2, MPI_INT, win));
    CHECK_FAILS(MPI_ERR_OP, MPI_Accumulate(&word, 1, MPI_INT, right, first, 1, MPI_INT, own, win));
    CHECK_FAILS(MPI_ERR_OP, MPI_Accumulate(&word, 1, MPI_INT, right, first, 1, MPI_INT, MPI_NO_OP, win));
    CHECK_FAILS(MPI_ERR_OP, MPI_Fetch_and_op(&word, words, MPI_FLOAT, right, first, MPI_BXOR, win));
    CHECK_FAILS(MPI_ERR_TYPE, MPI_Accumulate(&word, 1, MPI_INT, right, first, 1, MPI_FLOAT, MPI_SUM, win));
    CHECK_FAILS(MPI_ERR_TYPE, MPI_Compare_and_swap(&word, words, words + 1, MPI_FLOAT, right, first, win));
    CHECK_FAILS(MPI_ERR_RMA_RANGE, MPI_Put_c(&word, 1, MPI_INT, right, first, 1LL << 62, MPI_INT, win));
    if (flavor == MPI_WIN_FLAVOR_DYNAMIC) {
        MPI_Request request;
        CHECK(PUT(right, first + 61) == MPI_SUCCESS);
        CHECK_FAILS(MPI_ERR_RMA_RANGE, MPI_Win_flush(right, win));
        MPI_Rget(words, 17, MPI_INT, right, first, 17, MPI_INT, win, &request);
        CHECK_FAILS(MPI_ERR_RMA_RANGE, MPI_Wait(&request, MPI_STATUS_IGNORE));
        CHECK_FAILS(MPI_ERR_RMA_ATTACH, MPI_Win_attach(win, (char *)mine + 63, 1));
        CHECK_FAILS(MPI_ERR_BASE, MPI_Win_detach(win, words));
        CHECK_FAILS(MPI_ERR_RMA_FLAVOR, MPI_Win_shared_query(win, 0, &first, &word, words));
    } else {
        CHECK_FAILS(MPI_ERR_RMA_RANGE, PUT(right, 61));
        CHECK_FAILS(MPI_ERR_RMA_RANGE, PUT(right, 0x7fffffffffffffff));
        CHECK_FAILS(MPI_ERR_RMA_RANGE, MPI_Get(words, 17, MPI_INT, right, 0, 17, MPI_INT, win));
        CHECK_FAILS(MPI_ERR_RMA_RANGE, MPI_Fetch_and_op(&word, words, MPI_INT, right, 61, MPI_SUM, win));
        CHECK_FAILS(MPI_ERR_DISP, PUT(right, -1));
        CHECK_FAILS(MPI_ERR_RMA_FLAVOR, MPI_Win_attach(win, words, 4));
    }
    CHECK(MPI_Win_unlock_all(win) == MPI_SUCCESS);
    MPI_Barrier(WORLD);
    for (int i = 0; i < 64; i++) CHECK(((char *)mine)[i] == 0);
}

static void bad_windows(void) {
    MPI_Aint huge = rank ? 1LL << 60 : 8;
    CHECK_FAILS(MPI_ERR_SIZE, MPI_Win_create(words, -1, 1, MPI_INFO_NULL, WORLD, &win));
    CHECK_FAILS(MPI_ERR_DISP, MPI_Win_create(words, 4, 0, MPI_INFO_NULL, WORLD, &win));
    CHECK_FAILS(MPI_ERR_BASE, MPI_Win_create(NULL, 4, 1, MPI_INFO_NULL, WORLD, &win));
    CHECK_FAILS(MPI_ERR_ARG, MPI_Win_allocate(4, 1, MPI_INFO_NULL, WORLD, NULL, &win));
    CHECK_FAILS(MPI_ERR_COMM, MPI_Win_create_dynamic(MPI_INFO_NULL, MPI_COMM_NULL, &win));
    CHECK_FAILS(MPI_ERR_NO_MEM, MPI_Win_allocate(huge, 1, MPI_INFO_NULL, WORLD, &mine, &win));
    CHECK_FAILS(MPI_ERR_NO_MEM, MPI_Win_allocate_shared(huge, 1, MPI_INFO_NULL, WORLD, &mine, &win));
    CHECK_FAILS(MPI_ERR_WIN, MPI_Win_fence(0, MPI_WIN_NULL));

    MPI_Group everyone;
    MPI_Comm_group(WORLD, &everyone);
    MPI_Win_create(NULL, 0, 1, MPI_INFO_NULL, MPI_COMM_SELF, &win);
    MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN);
    CHECK_FAILS(MPI_ERR_GROUP, MPI_Win_post(everyone, 0, win));
    MPI_Win stale = win;
    MPI_Win_free(&win);
    CHECK_FAILS(MPI_ERR_WIN, MPI_Win_sync(stale));
}

int main(void) {
    start();
    on_every_flavor(bad_epochs, 64);
    on_every_flavor(bad_accesses, 64);
    return_errors();
    bad_windows();
    return MPI_Finalize();
}
