// Every way of synchronising moves data, on every flavour of window.
// ranks: 1 3
#include "windows.h"

static void fences(void) {
    int *cells = mine, got = -1;
    cells[1] = 10 + rank;
    MPI_Win_fence(MPI_MODE_NOPRECEDE, win);
    MPI_Put(&rank, 1, MPI_INT, right, at(right, 0), 1, MPI_INT, win);
    MPI_Get(&got, 1, MPI_INT, left, at(left, 4), 1, MPI_INT, win);
    MPI_Put(&rank, 1, MPI_INT, MPI_PROC_NULL, 0, 1, MPI_INT, win);
    MPI_Get(NULL, 0, MPI_INT, right, 1 << 20, 0, MPI_INT, win);
    MPI_Win_fence(MPI_MODE_NOSUCCEED, win);
    CHECK(cells[0] == left && got == 10 + left);
}

static void neighbours(void) {
    MPI_Group all, origin, target;
    MPI_Win_get_group(win, &all);
    MPI_Group_incl(all, 1, &left, &origin);
    MPI_Group_incl(all, 1, &right, &target);
    for (int round = 0; round < 20; round++) {
        int value = 100 * round + rank, ended = 0;
        MPI_Win_post(origin, 0, win);
        MPI_Win_start(target, 0, win);
        MPI_Put(&value, 1, MPI_INT, right, at(right, 0), 1, MPI_INT, win);
        MPI_Win_complete(win);
        if (round % 2) MPI_Win_wait(win);
        while (round % 2 == 0 && !ended) MPI_Win_test(win, &ended);
        CHECK(*(int *)mine == 100 * round + left);
    }
    MPI_Win_post(MPI_GROUP_EMPTY, 0, win);
    MPI_Win_start(MPI_GROUP_EMPTY, 0, win);
    MPI_Win_complete(win);
    MPI_Win_wait(win);
}

/* Writers keep two counters equal, with no atomic operation. */
static void locks_exclude(void) {
    int pair[2];
    for (int round = 0; round < 100; round++) {
        MPI_Win_lock(round % 2 ? MPI_LOCK_SHARED : MPI_LOCK_EXCLUSIVE, 0, 0, win);
        MPI_Get(pair, 2, MPI_INT, 0, at(0, 0), 2, MPI_INT, win);
        MPI_Win_flush_local(0, win);
        CHECK(pair[0] == pair[1]);
        for (int i = 0; i < 2 && round % 2 == 0; i++) {
            pair[i]++;
            MPI_Put(&pair[i], 1, MPI_INT, 0, at(0, 4 * i), 1, MPI_INT, win);
            MPI_Win_flush(0, win);
        }
        MPI_Win_unlock(0, win);
    }
    MPI_Barrier(WORLD);
    MPI_Win_lock_all(0, win);
    MPI_Get(pair, 2, MPI_INT, 0, at(0, 0), 2, MPI_INT, win);
    MPI_Barrier(WORLD);
    MPI_Win_unlock_all(win);
    CHECK(pair[0] == 50 * size);
}

static void requests(void) {
    int five = 5, before = -1, after = -1;
    MPI_Request request;
    MPI_Win_lock_all(MPI_MODE_NOCHECK, win);
    MPI_Rput(&five, 1, MPI_INT, right, at(right, 0), 1, MPI_INT, win, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Win_flush_all(win);
    MPI_Raccumulate(&five, 1, MPI_INT, right, at(right, 0), 1, MPI_INT, MPI_PROD, win, &request);
    MPI_Request_free(&request);
    MPI_Rget_accumulate(&five, 1, MPI_INT, &before, 1, MPI_INT, right, at(right, 0), 1, MPI_INT, MPI_SUM, win, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK(before == 25);
    MPI_Win_flush(right, win);
    MPI_Rget(&after, 1, MPI_INT, right, at(right, 0), 1, MPI_INT, win, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK(after == 30);
    while (*(volatile int *)mine != 30) MPI_Win_sync(win);
    MPI_Win_unlock_all(win);
}

int main(void) {
    start();
    on_every_flavor(fences, 8);
    on_every_flavor(neighbours, 4);
    on_every_flavor(locks_exclude, 8);
    on_every_flavor(requests, 4);
    return MPI_Finalize();
}
