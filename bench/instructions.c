/* One rank sends 8 bytes to itself, for callgrind to count the instructions of each call. See docs/performance.md. */
#include <mpi.h>

enum { ROUNDS = 100000 };

int main(void) {
    double out = 1, in;
    MPI_Request requests[2];
    MPI_Init(0, 0);
    for (int round = 0; round < ROUNDS; round++) {
        MPI_Send(&out, 1, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD);
        MPI_Recv(&in, 1, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
    for (int round = 0; round < ROUNDS; round++) {
        MPI_Irecv(&in, 1, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD, &requests[0]);
        MPI_Isend(&out, 1, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD, &requests[1]);
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    }
    return MPI_Finalize();
}
