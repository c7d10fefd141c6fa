// A rank that dies holding locks leaves nobody waiting on its windows, direct or not.
// ranks: 3
// mpiexec: --with-ft ulfm
#include "survive.h"

enum { VICTIM = 2 };

int main(void) {
    static int memory;
    MPI_Win windows[2];
    MPI_Group world, victim;
    MPI_Request request;
    void *base;
    int got;
    start_surviving();
    MPI_Comm_group(WORLD, &world);
    MPI_Group_incl(world, 1, (int[]){VICTIM}, &victim);
    MPI_Win_allocate(4, 1, MPI_INFO_NULL, WORLD, &base, &windows[0]);
    MPI_Win_create(&memory, 4, 1, MPI_INFO_NULL, WORLD, &windows[1]);
    if (rank == VICTIM) {
        for (int other = 0; other < VICTIM; other++) MPI_Recv(NULL, 0, MPI_INT, other, 0, WORLD, MPI_STATUS_IGNORE);
        for (int i = 0; i < 2; i++) MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, windows[i]);
        for (int other = 0; other < VICTIM; other++) MPI_Send(NULL, 0, MPI_INT, other, 0, WORLD);
        usleep(20000);
        die();
    }
    CHECK_OK(MPI_Sendrecv(NULL, 0, MPI_INT, VICTIM, 0, NULL, 0, MPI_INT, VICTIM, 0, WORLD, MPI_STATUS_IGNORE));
    for (int i = 0; i < 2; i++) {
        MPI_Win win = windows[(i + rank) % 2];
        MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN);
        CHECK_FAILS(MPIX_ERR_PROC_FAILED, MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, win));
        CHECK_FAILS(MPIX_ERR_PROC_FAILED, MPI_Win_lock_all(0, win));
        CHECK_OK(MPI_Win_lock_all(MPI_MODE_NOCHECK, win));
        CHECK_OK(MPI_Rget(&got, 1, MPI_INT, VICTIM, 0, 1, MPI_INT, win, &request));
        /* A dead rank's part of an allocated window is still there to be read. */
        int code = MPI_Wait(&request, MPI_STATUS_IGNORE);
        CHECK(code == MPIX_ERR_PROC_FAILED || (code == MPI_SUCCESS && win == windows[0]));
        CHECK(MPI_Win_unlock_all(win) == code);
        CHECK_FAILS(MPIX_ERR_PROC_FAILED, MPI_Win_fence(MPI_MODE_NOSUCCEED, win));
        CHECK_FAILS(MPIX_ERR_PROC_FAILED, MPI_Win_start(victim, 0, win));
        CHECK_OK(MPI_Win_post(victim, 0, win));
        CHECK_FAILS(MPIX_ERR_PROC_FAILED, MPI_Win_wait(win));
    }
    return finish_with(2);
}
