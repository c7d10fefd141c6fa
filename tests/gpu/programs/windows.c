// One-sided calls work with the window, the origin's buffers or both on a device.
// ranks: 2
#include "device.h"

enum { N = 30000, ROOM = 8 * 8 * N };
enum { CREATED, DYNAMIC, ALLOCATED, FLAVORS };
static int flavor;
static MPI_Datatype column;

static void accesses(char *memory, char *origin) {
    MPI_Win window;
    MPI_Aint own = 0, at = 0, part = 8 * N;
    char *allocated;
    if (flavor == CREATED) MPI_Win_create(memory, ROOM, 1, MPI_INFO_NULL, WORLD, &window);
    if (flavor == ALLOCATED) MPI_Win_allocate(ROOM, 1, MPI_INFO_NULL, WORLD, &allocated, &window), transfer(allocated, memory, ROOM);
    if (flavor == DYNAMIC) {
        MPI_Win_create_dynamic(MPI_INFO_NULL, WORLD, &window);
        MPI_Win_attach(window, memory, ROOM);
        MPI_Get_address(memory, &own);
    }
    MPI_Sendrecv(&own, 1, MPI_AINT, !rank, 0, &at, 1, MPI_AINT, !rank, 0, WORLD, MPI_STATUS_IGNORE);
    MPI_Win_fence(0, window);
    MPI_Put(origin, N, MPI_LONG, !rank, at, N, MPI_LONG, window);
    MPI_Put(origin + part, 1, column, !rank, at + part, 1, column, window);
    MPI_Get(origin + 2 * part, N, MPI_LONG, !rank, at + 2 * part, N, MPI_LONG, window);
    MPI_Get(origin + 3 * part, 1, column, rank, own + 3 * part, 1, column, window);
    MPI_Accumulate(origin, N, MPI_LONG, !rank, at + 4 * part, N, MPI_LONG, MPI_SUM, window);
    MPI_Win_fence(MPI_MODE_NOSUCCEED, window);
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, !rank, 0, window);
    MPI_Get_accumulate(origin, 1, column, origin + 5 * part, 1, column, !rank, at + 5 * part, 1, column, MPI_MAX, window);
    MPI_Fetch_and_op(origin, origin + 6 * part, MPI_LONG, !rank, at + 6 * part, MPI_SUM, window);
    MPI_Fetch_and_op(NULL, origin + 6 * part + 8, MPI_LONG, !rank, at + 6 * part, MPI_NO_OP, window);
    MPI_Win_flush(!rank, window);
    MPI_Compare_and_swap(origin + 8, origin + 6 * part + 8, origin + 7 * part, MPI_LONG, !rank, at + 6 * part, window);
    MPI_Put(origin + 3, 5, MPI_BYTE, !rank, at + 7 * part + 1, 5, MPI_BYTE, window);
    MPI_Win_unlock(!rank, window);
    MPI_Barrier(WORLD);
    if (flavor == ALLOCATED) MPI_Win_fence(0, window), transfer(memory, allocated, ROOM);
    if (flavor == DYNAMIC) MPI_Win_detach(window, memory);
    MPI_Win_free(&window);
}

int main(void) {
    use_device(0), start();
    MPI_Type_vector(N / 30, 1, 30, MPI_LONG, &column);
    MPI_Type_commit(&column);
    char *memory = memory_of(PLAIN, ROOM), *origin = memory_of(MAPPED, ROOM), *host = memory_of(ON_HOST, ROOM);
    for (flavor = 0; flavor < FLAVORS; flavor++) {
        CHECK(acts_as_on_host(accesses, memory, origin, ROOM));
        CHECK(acts_as_on_host(accesses, rank ? memory : host, rank ? host : origin, ROOM));
    }
    return MPI_Finalize();
}
