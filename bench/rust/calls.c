/* The calls that `run` counts and times. The Rust programs make the same ones. */
#include <mpi-ext.h>
#include <mpi.h>
#include <stddef.h>
#include <stdio.h>

enum { ROUNDS = 20000 };
#define CASE(name) __attribute__((noinline)) void case_##name(void)
#define REPEAT for (int round = 0; round < ROUNDS; round++)

typedef struct {
    double position[3];
    unsigned char kind;
} Particle;

static double out = 1, in;
static MPI_Status statuses[2];
static MPI_Request requests[2], callbacks;
static MPI_Datatype particle;
static MPI_Win window;

CASE(send_receive) {
    REPEAT {
        MPI_Send(&out, 1, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD);
        MPI_Recv(&in, 1, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD, statuses);
    }
}

CASE(structs) {
    Particle from = {{0}, 0}, into;
    REPEAT {
        MPI_Send(&from, 1, particle, 0, 0, MPI_COMM_WORLD);
        MPI_Recv(&into, 1, particle, 0, 0, MPI_COMM_WORLD, statuses);
    }
}

CASE(requests) {
    REPEAT {
        MPI_Irecv(&in, 1, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD, &requests[0]);
        MPI_Isend(&out, 1, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD, &requests[1]);
        MPI_Wait(&requests[0], statuses);
        MPI_Wait(&requests[1], MPI_STATUS_IGNORE);
    }
}

CASE(scope) {
    REPEAT {
        MPI_Irecv(&in, 1, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD, &requests[0]);
        MPI_Isend(&out, 1, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD, &requests[1]);
        MPI_Waitall(2, requests, statuses);
    }
}

CASE(broadcast) { REPEAT MPI_Bcast(&in, 1, MPI_DOUBLE, 0, MPI_COMM_WORLD); }

CASE(all_reduce) { REPEAT MPI_Allreduce(MPI_IN_PLACE, &in, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD); }

CASE(put) {
    REPEAT {
        MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, window);
        MPI_Put(&out, 1, MPI_DOUBLE, 0, 0, 1, MPI_DOUBLE, window);
        MPI_Win_unlock(0, window);
    }
}

static int count(int error, void *called) {
    ++*(int *)called;
    return error;
}

static void receive_with_callback(int tag, int *called) {
    MPI_Irecv(&in, 1, MPI_DOUBLE, 0, tag, MPI_COMM_WORLD, requests);
    MPIX_Continue(requests, count, called, MPIX_CONT_REQUESTS_FREE, MPI_STATUS_IGNORE, callbacks);
}

static void await_callback(void) {
    int called = 0, is_over;
    receive_with_callback(0, &called);
    MPI_Send(&out, 1, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD);
    while (!called) MPI_Test(&callbacks, &is_over, MPI_STATUS_IGNORE);
}

CASE(callback_100) { REPEAT await_callback(); }

CASE(callback_100000) { REPEAT await_callback(); }

/* Runs the case while so many other callbacks are pending. */
static void beside(int pending, void (*run)(void)) {
    int called = 0;
    MPI_Start(&callbacks);
    for (int nth = 1; nth <= pending; nth++) receive_with_callback(nth, &called);
    await_callback(); /* The first match out of order indexes the pending receives, once. */
    run();
    for (int nth = 1; nth <= pending; nth++) MPI_Send(&out, 1, MPI_DOUBLE, 0, nth, MPI_COMM_WORLD);
    MPI_Wait(&callbacks, MPI_STATUS_IGNORE);
}

static void count_calls(void) {
    double *base;
    MPI_Aint offsets[] = {offsetof(Particle, position), offsetof(Particle, kind)};
    MPI_Type_create_struct(2, (int[]){3, 1}, offsets, (MPI_Datatype[]){MPI_DOUBLE, MPI_UINT8_T}, &particle);
    MPI_Type_commit(&particle);
    MPI_Win_allocate(sizeof *base, sizeof *base, MPI_INFO_NULL, MPI_COMM_WORLD, &base, &window);
    MPIX_Continue_init(0, 0, MPI_INFO_NULL, &callbacks);
    case_send_receive(), case_structs(), case_requests(), case_scope(), case_broadcast(), case_all_reduce(), case_put();
    beside(100, case_callback_100);
    beside(100000, case_callback_100000);
    MPI_Request_free(&callbacks);
    MPI_Win_free(&window);
    MPI_Type_free(&particle);
}

static void time_ping_pong(int rank) {
    MPI_Barrier(MPI_COMM_WORLD);
    double start = MPI_Wtime();
    REPEAT {
        if (rank == 0) MPI_Send(&out, 1, MPI_DOUBLE, 1, 0, MPI_COMM_WORLD);
        MPI_Recv(&in, 1, MPI_DOUBLE, 1 - rank, 0, MPI_COMM_WORLD, statuses);
        if (rank == 1) MPI_Send(&out, 1, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD);
    }
    if (rank == 0) printf("blocking %e\n", (MPI_Wtime() - start) / ROUNDS);
}

int main(void) {
    int rank, size, level;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_FUNNELED, &level);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    size == 1 ? count_calls() : time_ping_pong(rank);
    return MPI_Finalize();
}
