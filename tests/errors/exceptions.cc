// A C++ handler's exception passes through MPI, which works afterwards.
// ranks: 2
#include "check.h"

struct Failure {
    int code;
};

static void hurl(MPI_Comm *, int *code, ...) { throw Failure{*code}; }

template <class Call> static int thrown_by(Call call) {
    try {
        call();
    } catch (const Failure &failure) {
        return failure.code;
    }
    return MPI_SUCCESS;
}

int main() {
    MPI_Errhandler handler;
    int data[2] = {};
    start();
    MPI_Comm_create_errhandler(hurl, &handler);
    MPI_Comm_set_errhandler(WORLD, handler);
    for (int i = 0; i < 20; i++) {
        MPI_Request request;
        CHECK(thrown_by([&] { MPI_Send(data, 1, MPI_INT, size, 0, WORLD); }) == MPI_ERR_RANK);
        CHECK(thrown_by([&] { MPI_Comm_call_errhandler(WORLD, MPI_ERR_IO); }) == MPI_ERR_IO);
        MPI_Irecv(data, 1, MPI_INT, !rank, 0, WORLD, &request);
        MPI_Send("too long", 2, MPI_INT, !rank, 0, WORLD);
        CHECK(thrown_by([&] { MPI_Waitall(1, &request, MPI_STATUSES_IGNORE); }) == MPI_ERR_IN_STATUS);
        CHECK(request == MPI_REQUEST_NULL && MPI_Barrier(WORLD) == MPI_SUCCESS);
    }
    return MPI_Finalize();
}
