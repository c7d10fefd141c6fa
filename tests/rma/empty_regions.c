// Attaching no bytes is in nobody's way, and each such attach takes a detach of its own.
// ranks: 1
#include "windows.h"

int main(void) {
    char memory[16] = {0}, seven = 7;
    MPI_Aint address;
    start();
    MPI_Win_create_dynamic(MPI_INFO_NULL, WORLD, &win);
    MPI_Win_attach(win, memory + 4, 0);
    MPI_Win_attach(win, memory, 16);
    MPI_Win_attach(win, memory + 8, 0);
    MPI_Win_attach(win, memory + 8, 0);
    MPI_Win_attach(win, memory, 0);
    MPI_Win_detach(win, memory);

    MPI_Get_address(memory + 9, &address);
    MPI_Win_fence(0, win);
    MPI_Put(&seven, 1, MPI_CHAR, 0, address, 1, MPI_CHAR, win);
    MPI_Win_fence(0, win);
    CHECK(memory[9] == 7);

    MPI_Win_detach(win, memory);
    MPI_Win_detach(win, memory + 4);
    MPI_Win_detach(win, memory + 8);
    MPI_Win_detach(win, memory + 8);
    MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN);
    CHECK_FAILS(MPI_ERR_BASE, MPI_Win_detach(win, memory + 8));
    MPI_Win_free(&win);
    return MPI_Finalize();
}
