// MPI_Abort ends ranks that are waiting, and a line that one of them printed without a flush is not lost.
// ranks: 2
// fails: MPI_Abort with error code 9
// fails: a line from the killed rank
#include "check.h"

int main(void) {
    start();
    if (rank == 0) puts("a line from the killed rank");
    MPI_Barrier(WORLD);
    if (rank == 1) MPI_Abort(WORLD, 9);
    MPI_Recv(NULL, 0, MPI_INT, 1, 0, WORLD, MPI_STATUS_IGNORE);
    return MPI_Finalize();
}
