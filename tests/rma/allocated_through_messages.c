// An allocated window works without shared memory, as it must between hosts.
// ranks: 3
// env: FERRY_DIRECT_WINDOWS=off
#include <stdint.h>

#include "windows.h"

int main(void) {
    MPI_Aint bytes;
    MPI_Info given;
    int unit, *cells, *theirs;
    start();
    MPI_Info_create(&given);
    MPI_Info_set(given, "mpi_minimum_memory_alignment", "65536");
    MPI_Win_allocate(8, 4, given, WORLD, &cells, &win);
    CHECK((uintptr_t)cells % 65536 == 0);
    MPI_Win_shared_query(win, (rank + 1) % size, &bytes, &unit, &theirs);
    CHECK(bytes == 0);
    cells[1] = 10;
    MPI_Win_fence(0, win);
    for (int target = 0; target < size; target++) MPI_Accumulate(&rank, 1, MPI_INT, target, 1, 1, MPI_INT, MPI_SUM, win);
    MPI_Win_fence(0, win);
    CHECK(cells[1] == 13);
    MPI_Win_free(&win);
    return MPI_Finalize();
}
