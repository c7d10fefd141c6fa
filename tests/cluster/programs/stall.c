/* Once the file `go` exists, a word goes round the ranks. With an argument, nobody sends it. */
#include "check.h"
#include <unistd.h>

int main(int argc, char **argv) {
    start();
    MPI_Barrier(WORLD);
    if (rank == 0 && argc == 1) {
        fclose(fopen("running", "w"));
        while (access("go", F_OK)) usleep(10000);
        MPI_Send(NULL, 0, MPI_INT, 1, 0, WORLD);
    }
    MPI_Recv(NULL, 0, MPI_INT, (rank + size - 1) % size, 0, WORLD, MPI_STATUS_IGNORE);
    if (rank > 0) MPI_Send(NULL, 0, MPI_INT, (rank + 1) % size, 0, WORLD);
    return MPI_Finalize();
}
