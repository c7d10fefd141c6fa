/* The ranks reduce until one is lost; with the argument `survive` they then recover. With `abort`, `crash` or
 * `deadlock`, the last rank does that. */
#include "failure/survive.h"

int main(int argc, char **argv) {
    int sum, first = 1;
    MPI_Comm rest;
    start();
    if (strstr(argv[1], "survive")) return_errors();
    while (MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, WORLD) == MPI_SUCCESS) {
        if (first && rank == 0) fclose(fopen("running", "w"));
        if (rank == size - 1 && strstr(argv[1], "abort")) MPI_Abort(WORLD, 7);
        if (rank == size - 1 && strstr(argv[1], "crash")) die();
        if (rank == size - 1 && strstr(argv[1], "deadlock")) MPI_Recv(NULL, 0, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE);
        first = 0;
        usleep(20000);
    }
    MPIX_Comm_revoke(WORLD);
    CHECK_OK(MPIX_Comm_shrink(WORLD, &rest));
    CHECK_OK(MPI_Barrier(rest));
    MPI_Comm_rank(rest, &rank);
    if (rank == 0) printf("%d survive\n", size_of(rest));
    return MPI_Finalize();
}
