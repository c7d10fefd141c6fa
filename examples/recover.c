/* Computes pi in rounds, and gets the right answer although one rank is killed halfway.
 *
 * After each round the ranks agree on whether it worked everywhere. If not, the survivors make a communicator of their
 * own and share that round out again. */
// mpiexec: --with-ft ulfm
#include <math.h>
#include <mpi-ext.h>
#include <mpi.h>
#include <signal.h>
#include <stdio.h>

enum { ROUNDS = 10, STRIPS = 100000 }; /* strips in each round */

/* This rank's share of one round's strips of the area under 4 / (1 + x^2). */
static double share_of(int round, MPI_Comm comm) {
    int rank, size;
    double width = 1.0 / ROUNDS / STRIPS, area = 0;
    MPI_Comm_rank(comm, &rank);
    MPI_Comm_size(comm, &size);
    for (int strip = rank; strip < STRIPS; strip += size) {
        double x = (round * STRIPS + strip + 0.5) * width;
        area += 4 / (1 + x * x) * width;
    }
    return area;
}

/* Returns the same on all survivors: whether the round worked on all ranks. */
static int try_round(int round, MPI_Comm comm, double *area) {
    double share = share_of(round, comm);
    int worked = MPI_Allreduce(&share, area, 1, MPI_DOUBLE, MPI_SUM, comm) == MPI_SUCCESS;
    if (!worked) MPIX_Comm_revoke(comm); /* frees any rank that still waits for this one */
    return MPIX_Comm_agree(comm, &worked) == MPI_SUCCESS && worked;
}

int main(void) {
    MPI_Comm comm, survivors;
    int rank, started, size;
    double pi = 0, area;
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &started);
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);

    for (int round = 0; round < ROUNDS; round++) {
        if (round == ROUNDS / 2 && rank == 1) raise(SIGKILL);
        while (!try_round(round, comm, &area)) {
            MPIX_Comm_shrink(comm, &survivors);
            MPI_Comm_free(&comm);
            comm = survivors;
        }
        pi += area;
    }

    MPI_Comm_rank(comm, &rank);
    MPI_Comm_size(comm, &size);
    if (rank == 0) printf("pi is %.10f, from %d of %d ranks\n", pi, size, started);
    MPI_Comm_free(&comm);
    MPI_Finalize();
    return fabs(pi - 4 * atan(1)) > 1e-10 || size != (started > 1 ? started - 1 : 1);
}
