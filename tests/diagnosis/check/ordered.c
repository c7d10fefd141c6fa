/* Accesses to the same bytes, ordered in each way that MPI has. The checker must say nothing, and change no result. */
#include <mpi-ext.h>

#include "check.h"

#define IGNORED MPI_STATUS_IGNORE

enum { VALUE, FLAG, LENGTH };

static int *memory, round_number;
static MPI_Win window;

static void put(void) {
    MPI_Put(&round_number, 1, MPI_INT, 1, VALUE, 1, MPI_INT, window);
    MPI_Win_flush(1, window);
}

static void get(void) {
    int value = -1;
    MPI_Get(&value, 1, MPI_INT, 1, VALUE, 1, MPI_INT, window);
    MPI_Win_flush_local(1, window);
    CHECK(value == round_number);
}

static void pass(int from, int to) {
    if (rank == from) MPI_Send(NULL, 0, MPI_INT, to, 0, WORLD);
    if (rank == to) MPI_Recv(NULL, 0, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, IGNORED);
}

static void by_relay(void) { pass(0, 1), pass(1, 2); }
static void by_broadcast(void) { MPI_Bcast(&round_number, 1, MPI_INT, 0, WORLD); }
static void by_reduction(void) { MPI_Reduce(&rank, &(int){0}, 1, MPI_INT, MPI_SUM, 2, WORLD); }

static void by_being_received(void) {
    if (rank == 2) MPI_Ssend(NULL, 0, MPI_INT, 0, 0, WORLD);
    if (rank == 0) MPI_Recv(NULL, 0, MPI_INT, 2, 0, WORLD, IGNORED);
}

static void by_probe(void) {
    if (rank == 0) MPI_Send(NULL, 0, MPI_INT, 2, 0, WORLD);
    if (rank == 2) MPI_Probe(0, 0, WORLD, IGNORED), get(), MPI_Recv(NULL, 0, MPI_INT, 0, 0, WORLD, IGNORED);
}

static void by_tested_barrier(void) {
    MPI_Request request;
    MPI_Ibarrier(WORLD, &request);
    for (int done = 0; !done;) MPI_Test(&request, &done, IGNORED);
}

static void by_atomic_flag(void) {
    if (rank == 0) MPI_Accumulate(&round_number, 1, MPI_INT, 1, FLAG, 1, MPI_INT, MPI_REPLACE, window), MPI_Win_flush(1, window);
    for (int flag = 0; rank == 2 && flag != round_number; MPI_Win_flush(1, window))
        MPI_Fetch_and_op(NULL, &flag, MPI_INT, 1, FLAG, MPI_NO_OP, window);
}

static void by_polled_flag(void) {
    if (rank == 0) MPI_Put(&round_number, 1, MPI_INT, 1, FLAG, 1, MPI_INT, window), MPI_Win_flush(1, window);
    while (rank == 1 && ((volatile int *)memory)[FLAG] != round_number) MPI_Win_sync(window);
    pass(1, 2);
}

static void passive_epochs(void) {
    void (*ways[])(void) = {by_relay,          by_broadcast,   by_reduction,   by_being_received,
                            by_tested_barrier, by_atomic_flag, by_polled_flag, by_probe};
    MPI_Win_lock_all(0, window);
    for (size_t way = 0; way < sizeof ways / sizeof *ways; way++) {
        round_number++;
        if (rank == 0) put();
        ways[way]();
        if (rank == 2) get();
        MPI_Barrier(WORLD);
    }
    MPI_Win_unlock_all(window);
    MPI_Barrier(WORLD);
    for (int turn = 0; turn < 20; turn++) {
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 1, 0, window);
        if (rank == 1) memory[VALUE] = round_number + 1, MPI_Win_sync(window);
        put(), get();
        MPI_Win_unlock(1, window);
    }
    MPI_Barrier(WORLD);
}

static void active_epochs(void) {
    MPI_Group all, next, previous;
    MPI_Comm_group(WORLD, &all);
    MPI_Group_incl(all, 1, &(int){(rank + 1) % size}, &next);
    MPI_Group_incl(all, 1, &(int){(rank + size - 1) % size}, &previous);
    for (int turn = 0; turn < 20; turn++) {
        memory[VALUE] = -1;
        if (turn < 10) MPI_Win_post(previous, 0, window), MPI_Win_start(next, 0, window);
        else MPI_Win_fence(0, window);
        MPI_Put(&turn, 1, MPI_INT, (rank + 1) % size, VALUE, 1, MPI_INT, window);
        memory[FLAG] = turn;
        if (turn < 10) MPI_Win_complete(window), MPI_Win_wait(window);
        else MPI_Win_fence(0, window);
        CHECK(memory[VALUE] == turn);
    }
    MPI_Group_free(&all), MPI_Group_free(&next), MPI_Group_free(&previous);
}

/* Columns share a range of addresses and no byte. The receives end out of order, and one is short. */
static void interleaved_receives(void) {
    int grid[4][2] = {{0}}, counts[] = {1, 2, 3, 4}, from = (rank + size - 1) % size, to = (rank + 1) % size;
    float half = 0.5, got = 0;
    MPI_Datatype column;
    MPI_Request requests[3];
    MPI_Type_vector(4, 1, 2, MPI_INT, &column), MPI_Type_commit(&column);
    MPI_Irecv(&grid[0][0], 1, column, from, MPI_ANY_TAG, WORLD, &requests[0]);
    MPI_Irecv(&got, 1, MPI_FLOAT, from, 5, WORLD, &requests[1]);
    MPI_Irecv(&grid[0][1], 1, column, from, 5, WORLD, &requests[2]);
    MPI_Type_free(&column);
    MPI_Barrier(WORLD);
    MPI_Rsend(counts, 4, MPI_INT, to, 5, WORLD);
    MPI_Send(&half, 1, MPI_FLOAT, to, 5, WORLD);
    MPI_Send(counts, 2, MPI_INT, to, 5, WORLD);
    MPI_Wait(&requests[2], IGNORED), MPI_Request_free(&requests[1]);
    for (int done = 0; !done;) MPI_Request_get_status(requests[0], &done, IGNORED);
    CHECK(grid[3][0] == 4 && grid[1][1] == 2 && grid[2][1] == 0);
    MPI_Wait(&requests[0], IGNORED);
    CHECK(got == half);
}

static int has_arrived(int code, void *value) {
    CHECK(*(int *)value == (rank + size - 1) % size);
    return code;
}

static void completed_by_a_callback(void) {
    int value = -1;
    MPI_Request queue, receive;
    MPIX_Continue_init(0, 0, MPI_INFO_NULL, &queue), MPI_Start(&queue);
    MPI_Irecv(&value, 1, MPI_INT, (rank + size - 1) % size, 0, WORLD, &receive);
    MPIX_Continue(&receive, has_arrived, &value, 0, IGNORED, queue);
    MPI_Send(&rank, 1, MPI_INT, (rank + 1) % size, 0, WORLD);
    MPI_Wait(&queue, IGNORED), MPI_Request_free(&queue);
    MPI_Bcast(&value, 1, MPI_INT, 0, WORLD);
}

/* Some are empty, and some stay in place. */
static void blocks_of_their_own_types(void) {
    int all[3] = {0}, counts[] = {1, 0, 2}, starts[] = {0, 1, 1}, ones[] = {1, 1, 1}, places[] = {0, 4, 8};
    MPI_Datatype types[3];
    for (int other = 0; other < size; other++) types[other] = (rank + other) % 2 ? MPI_INT : MPI_FLOAT;
    MPI_Gatherv(rank == 2 ? MPI_IN_PLACE : &rank, counts[rank], MPI_INT, all, counts, starts, MPI_INT, 2, WORLD);
    MPI_Scatterv(all, counts, starts, MPI_INT, rank == 0 ? MPI_IN_PLACE : all, counts[rank], MPI_INT, 0, WORLD);
    MPI_Allgatherv(ones, counts[rank], MPI_INT, all, counts, starts, MPI_INT, WORLD);
    MPI_Alltoallw(MPI_IN_PLACE, NULL, NULL, NULL, all, ones, places, types, WORLD);
}

static void swap_into_the_comparand(void) {
    int value = 0;
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, rank, 0, window);
    MPI_Compare_and_swap(&size, &value, &value, MPI_INT, rank, FLAG, window);
    MPI_Win_unlock(rank, window);
    CHECK(value == 0 && memory[FLAG] == size);
}

/* Each receive takes either message. */
static void any_order(void) {
    MPI_Barrier(WORLD);
    for (int other = 1; other < size; other++) pass(other, 0);
    MPI_Barrier(WORLD);
}

int main(int argc, char **argv) {
    static int own[LENGTH];
    (void)argv;
    start();
    interleaved_receives(), completed_by_a_callback(), blocks_of_their_own_types(), any_order();
    if (argc > 1) MPI_Win_allocate(sizeof own, sizeof(int), MPI_INFO_NULL, WORLD, &memory, &window);
    else MPI_Win_create(memory = own, sizeof own, sizeof(int), MPI_INFO_NULL, WORLD, &window);
    memory[FLAG] = 0;
    swap_into_the_comparand();
    memory[FLAG] = 0;
    MPI_Barrier(WORLD);
    passive_epochs(), active_epochs();
    MPI_Win_free(&window);
    return MPI_Finalize();
}
