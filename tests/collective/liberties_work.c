// What other libraries allow beyond the standard works, on flat trees and deep ones.
// ranks: 2 5 21
// env: FERRY_PRETEND_MACHINE=sockets=2,numa=8,l3=16,cores=128
#include "liberties.h"

static void one_array_as_both_buffers(void) {
    int value = rank + 1;
    MPI_Allreduce(&value, &value, 1, MPI_INT, MPI_SUM, WORLD);
    CHECK(value == size * (size + 1) / 2);
    value = 1;
    MPI_Scan(&value, &value, 1, MPI_INT, MPI_SUM, WORLD);
    CHECK(value == rank + 1);
    value = 1;
    MPI_Reduce(&value, &value, 1, MPI_INT, MPI_SUM, 0, WORLD);
    CHECK(rank || value == size);
}

int main(void) {
    start();
    one_array_as_both_buffers();
    more_room_than_is_sent(MPI_SUCCESS);
    freeing_a_finished_collective(MPI_SUCCESS);
    return MPI_Finalize();
}
