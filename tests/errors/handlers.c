// The right object's handler is called, once; it outlives its handle, and may call MPI or leave by longjmp.
// ranks: 1 2
#include <setjmp.h>

#include "check.h"

static MPI_Comm seen_comm;
static int seen_code, calls;
static jmp_buf way_out;

static void note(MPI_Comm *comm, int *code, ...) {
    MPI_Sendrecv(code, 1, MPI_INT, 0, 0, &seen_code, 1, MPI_INT, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE);
    seen_comm = *comm, calls++;
}

static void leap(MPI_Comm *comm, int *code, ...) { longjmp(way_out, *code); }

static int was_called(MPI_Comm comm, int code) {
    int once = calls == 1;
    calls = 0;
    return once && seen_comm == comm && seen_code == code;
}

static void install(MPI_Comm comm, MPI_Comm_errhandler_function *function) {
    MPI_Errhandler handler;
    MPI_Comm_create_errhandler(function, &handler);
    MPI_Comm_set_errhandler(comm, handler);
    CHECK(!MPI_Errhandler_free(&handler) && handler == MPI_ERRHANDLER_NULL);
}

static int overflow(MPI_Comm comm) {
    static int out[2], in;
    MPI_Request request;
    MPI_Irecv(&in, 1, MPI_INT, rank, 0, comm, &request);
    MPI_Send(out, 2, MPI_INT, rank, 0, comm);
    return MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void leap_from_a_wait(MPI_Comm comm) {
    if (!setjmp(way_out)) overflow(comm), CHECK(!"a return");
}

int main(void) {
    MPI_Comm child;
    int number;
    start();
    install(WORLD, note), install(MPI_COMM_SELF, note);
    MPI_Comm_dup(WORLD, &child);
    CHECK(MPI_Comm_size(child, NULL) == MPI_ERR_ARG && was_called(child, MPI_ERR_ARG));
    CHECK(overflow(child) == MPI_ERR_TRUNCATE && was_called(child, MPI_ERR_TRUNCATE));
    CHECK(MPI_Comm_size(MPI_COMM_NULL, &number) == MPI_ERR_COMM && was_called(MPI_COMM_SELF, MPI_ERR_COMM));
    CHECK(MPI_Info_get_nkeys(MPI_INFO_NULL, &number) == MPI_ERR_INFO && was_called(MPI_COMM_SELF, MPI_ERR_INFO));
    CHECK(MPI_Comm_set_errhandler(WORLD, MPI_ERRHANDLER_NULL) && was_called(WORLD, MPI_ERR_ERRHANDLER));
    CHECK(MPI_Comm_call_errhandler(WORLD, MPI_ERR_IO) == MPI_SUCCESS && was_called(WORLD, MPI_ERR_IO));
    install(child, leap);
    for (int i = 0; i < 100; i++) leap_from_a_wait(child);
    CHECK(!MPI_Barrier(child) && !MPI_Comm_free(&child) && calls == 0);
    return MPI_Finalize();
}
