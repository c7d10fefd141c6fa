/* Succeeds on two ranks of one job. */
#include <mpi.h>

int main(int argc, char **argv) {
    int sum = 1;
    MPI_Init(&argc, &argv);
    MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    MPI_Finalize();
    return sum != 2;
}
