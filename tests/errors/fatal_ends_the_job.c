// One rank's fatal error ends the ranks that wait for it, and what it had printed is not lost.
// ranks: 3
// fails: rank 2 on
// fails: MPI_Recv: source is 3
// fails: MPI_ERR_RANK
// fails: half a line
#include "check.h"

int main(void) {
    start();
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_ABORT);
    if (rank == 2) printf("half a line");
    MPI_Recv(NULL, 0, MPI_INT, rank + 1, 0, WORLD, MPI_STATUS_IGNORE);
    return MPI_Finalize();
}
