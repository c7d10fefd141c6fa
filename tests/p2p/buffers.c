// A buffered send is local, uses its communicator's buffer before the process's, and is refused when that is full.
// ranks: 1
#include "check.h"

enum { LARGE = 200000 };
static char data[LARGE], on_process[LARGE + MPI_BSEND_OVERHEAD], on_comm[sizeof on_process];

static int send(MPI_Comm comm, char mark) { return MPI_Bsend(memset(data, mark, LARGE), LARGE, MPI_CHAR, 0, 0, comm); }

static char receive(MPI_Comm comm) {
    MPI_Recv(data, LARGE, MPI_CHAR, 0, 0, comm, MPI_STATUS_IGNORE);
    return data[LARGE - 1];
}

static void automatic(void) {
#ifdef MPI_BUFFER_AUTOMATIC
    void *address;
    MPI_Count len;
    MPI_Request flushes[21];
    int index, flag;
    MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0);
    /* Each flush waits for the sends before it, and for no later one. */
    for (int i = 0; i < 20; i++) CHECK(!send(WORLD, i) && !MPI_Buffer_iflush(&flushes[i]));
    MPI_Buffer_iflush(&flushes[20]);
    for (int i = 0; i < 20; i++) {
        CHECK(!MPI_Testany(21, flushes, &index, &flag, MPI_STATUS_IGNORE) && !flag);
        CHECK(receive(WORLD) == i && !MPI_Wait(&flushes[i], MPI_STATUS_IGNORE));
    }
    MPI_Wait(&flushes[20], MPI_STATUS_IGNORE);
    CHECK(!MPI_Buffer_detach_c(&address, &len) && address == MPI_BUFFER_AUTOMATIC);
#endif
}

int main(void) {
    MPI_Request flushes[2];
    void *address;
    int len, flag;
    start(), return_errors();
    CHECK_FAILS(MPI_ERR_BUFFER, send(WORLD, 0));
    CHECK_FAILS(MPI_ERR_BUFFER, MPI_Buffer_attach(NULL, 1));
    CHECK_FAILS(MPI_ERR_ARG, MPI_Buffer_attach(on_process, -1));
    MPI_Buffer_attach(on_process, sizeof on_process), MPI_Comm_attach_buffer(WORLD, on_comm, sizeof on_comm);
    CHECK_FAILS(MPI_ERR_BUFFER, MPI_Buffer_attach(data, LARGE));
    CHECK(!send(WORLD, 1));
    CHECK_FAILS(MPI_ERR_BUFFER, send(WORLD, 2));
    CHECK(!send(MPI_COMM_SELF, 3));
    CHECK_FAILS(MPI_ERR_BUFFER, send(MPI_COMM_SELF, 4));
    MPI_Comm_iflush_buffer(WORLD, &flushes[0]), MPI_Buffer_iflush(&flushes[1]);
    CHECK(!MPI_Testany(2, flushes, &len, &flag, MPI_STATUS_IGNORE) && !flag);
    CHECK(receive(MPI_COMM_SELF) == 3 && !MPI_Waitany(2, flushes, &len, MPI_STATUS_IGNORE) && len == 1);
    CHECK(receive(WORLD) == 1 && !MPI_Wait(flushes, MPI_STATUS_IGNORE));
    CHECK(!send(WORLD, 5) && receive(WORLD) == 5 && !MPI_Comm_flush_buffer(WORLD));
    CHECK(!MPI_Comm_detach_buffer(WORLD, &address, &len) && address == on_comm && len == sizeof on_comm);
    CHECK(!MPI_Buffer_detach(&address, &len) && address == on_process && len == sizeof on_process);
    automatic();
    return MPI_Finalize();
}
