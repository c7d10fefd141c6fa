// What other libraries allow beyond the standard works, on flat trees and deep ones.
// ranks: 2 5 21
// env: FERRY_PRETEND_MACHINE=sockets=2,numa=8,l3=16,cores=128
#include "liberties.h"

int main(void) {
    start();
    one_array_as_both_buffers(MPI_SUCCESS);
    more_room_than_is_sent(MPI_SUCCESS);
    freeing_a_finished_collective(MPI_SUCCESS);
    return MPI_Finalize();
}
