// mpiexec --check reports what other libraries allow beyond the standard.
// ranks: 3
// mpiexec: --check
#include "liberties.h"

int main(void) {
    start();
    return_errors();
    more_room_than_is_sent(MPI_ERR_NOT_SAME);
    freeing_a_finished_collective(MPI_ERR_REQUEST);
    return MPI_Finalize();
}
