// --check compares type signatures.
// ranks: 2
// mpiexec: --check
// fails: a message of 8 bytes with tag 3 is sent as MPI_INT and received as MPI_FLOAT
#include "check.h"

int main(void) {
    int words[4] = {0};
    start();
    if (rank == 0) MPI_Send(words, 2, MPI_INT, 1, 3, WORLD);
    else MPI_Recv(words, 4, MPI_FLOAT, 0, 3, WORLD, MPI_STATUS_IGNORE);
    MPI_Finalize();
}
