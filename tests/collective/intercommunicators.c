// Every collective works between two groups of different sizes, in every form.
// ranks: 2 5
#include "values.h"

int main(void) {
    MPI_Comm side, both;
    int side_rank, remote_size;
    start();
    int border = size / 2, is_low = rank < border;
    MPI_Comm_split(WORLD, is_low, rank, &side);
    MPI_Intercomm_create(side, 0, WORLD, is_low ? border : 0, 0, &both);
    MPI_Comm_rank(side, &side_rank);
    MPI_Comm_remote_size(both, &remote_size);
    int lowest = !is_low ? 0 : rank == 0 ? MPI_ROOT : MPI_PROC_NULL;
    int highest = is_low ? remote_size - 1 : rank == size - 1 ? MPI_ROOT : MPI_PROC_NULL;
    check_every_collective(both, remote_size, (int[]){lowest, highest});

    MPI_Comm_set_errhandler(both, MPI_ERRORS_RETURN);
    for (form = 0; form < FORMS; form++) {
        CHECK_FAILS(MPI_ERR_COMM, RUN(Scan, scan, out, in, 1, MPI_INT, MPI_SUM, both));
        CHECK_FAILS(MPI_ERR_COMM, RUN(Exscan, exscan, out, in, 1, MPI_INT, MPI_SUM, both));
        CHECK_FAILS(MPI_ERR_ROOT, RUN(Bcast, bcast, in, 1, MPI_INT, remote_size, both));
        CHECK_FAILS(MPI_ERR_BUFFER, RUN(Allreduce, allreduce, MPI_IN_PLACE, in, 1, MPI_INT, MPI_SUM, both));
        CHECK_FAILS(MPI_ERR_BUFFER, RUN(Alltoall, alltoall, MPI_IN_PLACE, 1, MPI_INT, in, 1, MPI_INT, both));
    }
    MPI_Comm_free(&both);
    MPI_Comm_free(&side);
    return MPI_Finalize();
}
