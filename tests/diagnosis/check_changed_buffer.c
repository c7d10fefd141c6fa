// --check finds a send buffer that is changed in flight.
// ranks: 2
// mpiexec: --check
// fails: the program stored to the buffer of a pending operation, within the 20000 bytes
#include "check.h"

static int words[5000];

int main(void) {
    MPI_Request request = MPI_REQUEST_NULL;
    start();
    if (rank == 0) MPI_Isend(words, 5000, MPI_INT, 1, 6, WORLD, &request), words[4999]++;
    MPI_Barrier(WORLD);
    if (rank == 1) MPI_Recv(words, 5000, MPI_INT, 0, 6, WORLD, MPI_STATUS_IGNORE);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Finalize();
}
