// One gather or scatter may have blocks beside their flags, on stages and in messages. Each may have room to spare, or too little.
// ranks: 2 3 10
#include "check.h"

enum { MOST_RANKS = 10, ROOM = 40000, LENGTHS = 11, WARM_UP = 9 };
static const int lengths[LENGTHS] = {0, 1, 343, 344, 351, 352, 1000, 2047, 2048, 2049, ROOM - 1};
static char all[MOST_RANKS * ROOM], own[ROOM];
static int counts[MOST_RANKS], rooms[MOST_RANKS], starts[MOST_RANKS];

static char value(int member, int at, int serial) { return 1 + (7 * at + 13 * member + serial) % 100; }

static void fill(char *block, int member, int serial) {
    for (int at = 0; at < counts[member]; at++) block[at] = value(member, at, serial);
}

static void check_block(const char *block, int member, int serial) {
    for (int at = 0; at < counts[member]; at++) CHECK(block[at] == value(member, at, serial));
    CHECK(block[counts[member]] == 0);
}

static void gather_and_scatter(int serial, int step, int is_blocking) {
    MPI_Request request = MPI_REQUEST_NULL;
    int root = serial % size;
    for (int member = 0; member < size; member++) counts[member] = lengths[(serial + step * member) % LENGTHS];
    memset(all, 0, sizeof all), fill(own, rank, serial);
    if (is_blocking) MPI_Gatherv(own, counts[rank], MPI_CHAR, all, rooms, starts, MPI_CHAR, root, WORLD);
    else MPI_Igatherv(own, counts[rank], MPI_CHAR, all, rooms, starts, MPI_CHAR, root, WORLD, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    for (int member = 0; member < size && rank == root; member++) check_block(all + starts[member], member, serial);

    memset(own, 0, sizeof own);
    if (is_blocking) MPI_Scatterv(all, counts, starts, MPI_CHAR, own, ROOM, MPI_CHAR, root, WORLD);
    else MPI_Iscatterv(all, counts, starts, MPI_CHAR, own, ROOM, MPI_CHAR, root, WORLD, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    check_block(own, rank, serial);
}

static void overflow(int len) {
    memset(all, 0, sizeof all), memset(own, 1, len);
    CHECK_FAILS(rank ? MPI_SUCCESS : MPI_ERR_TRUNCATE, MPI_Gather(own, len - !rank, MPI_CHAR, all, len - 1, MPI_CHAR, 0, WORLD));
    CHECK(rank || (all[size * (len - 1) - 1] == 1 && all[size * (len - 1)] == 0));
    memset(all, 1, sizeof all), memset(own, 0, len);
    CHECK_FAILS(rank ? MPI_ERR_TRUNCATE : MPI_SUCCESS, MPI_Scatter(all, len, MPI_CHAR, own, len - !!rank, MPI_CHAR, 0, WORLD));
    CHECK(own[len - 2] == 1 && own[len - 1] == !rank);
}

/* The standard allows a collective to wait for all ranks, and programs count on these two not doing so. */
static void senders_go_ahead(void) {
    enum { COMMS = 40, LEN = 1000 };
    MPI_Comm comms[COMMS];
    for (int nth = 0; nth < COMMS; nth++) {
        MPI_Comm_dup(WORLD, &comms[nth]);
        for (int call = 1; call < WARM_UP; call++) MPI_Barrier(comms[nth]);
    }
    if (rank == 0) MPI_Recv(NULL, 0, MPI_CHAR, 1, 0, WORLD, MPI_STATUS_IGNORE);
    for (int nth = 0; nth < COMMS; nth++) {
        if (nth % 2) MPI_Gather(own, LEN, MPI_CHAR, all, LEN, MPI_CHAR, 0, comms[nth]);
        else MPI_Scatter(all, LEN, MPI_CHAR, own, LEN, MPI_CHAR, 1, comms[nth]);
    }
    if (rank == 1) MPI_Send(NULL, 0, MPI_CHAR, 0, 0, WORLD);
    for (int nth = 0; nth < COMMS; nth++) MPI_Comm_free(&comms[nth]);
}

int main(void) {
    start();
    for (int member = 0; member < size; member++) rooms[member] = ROOM, starts[member] = member * ROOM;
    for (int is_blocking = 0; is_blocking < 2; is_blocking++)
        for (int serial = 0; serial < WARM_UP + 3 * LENGTHS; serial++) gather_and_scatter(serial, serial % 3, is_blocking);
    senders_go_ahead();
    return_errors();
    for (int nth = 2; nth < LENGTHS; nth++) overflow(lengths[nth]);
    return MPI_Finalize();
}
