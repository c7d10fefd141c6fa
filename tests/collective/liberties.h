/* Calls that the standard forbids and other libraries allow. Each is made on every rank, and gives `expected`. */
#include "check.h"

enum { MOST_RANKS = 40, SLOT = 600 };

/* Ranks send blocks of different lengths, some too long to be relayed. */
static void more_room_than_is_sent(int expected) {
    static char own[SLOT], all[MOST_RANKS][SLOT];
    int root = size / 2;
    memset(own, rank + 1, SLOT), memset(all, 0, sizeof all);
    int code = MPI_Gather(own, rank % 3 * 150 + rank, MPI_CHAR, all, SLOT, MPI_CHAR, root, WORLD);
    CHECK(code == (rank == root ? expected : MPI_SUCCESS));
    for (int from = 0; from < size && rank == root && !expected; from++)
        for (int at = 0; at < SLOT; at++) CHECK(all[from][at] == (at < from % 3 * 150 + from ? from + 1 : 0));

    for (int length = 5; length < SLOT; length *= 100) {
        for (int to = 0; to < size; to++) memset(&all[0][0] + to * length, to + 1, length);
        memset(own, 0, SLOT);
        code = MPI_Scatter(all, length, MPI_CHAR, own, SLOT - rank, MPI_CHAR, root, WORLD);
        CHECK(code == (rank == root ? MPI_SUCCESS : expected));
        for (int at = 0; at < SLOT; at++) CHECK(own[at] == (at < length ? rank + 1 : 0));
    }
}

static void freeing_a_finished_collective(int expected) {
    MPI_Request request;
    MPI_Ibarrier(WORLD, &request);
    for (int done = 0; !done;) MPI_Request_get_status(request, &done, MPI_STATUS_IGNORE);
    CHECK_FAILS(expected, MPI_Request_free(&request));
    CHECK((request == MPI_REQUEST_NULL) == !expected);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}
