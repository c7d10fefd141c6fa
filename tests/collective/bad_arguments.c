// Collectives refuse bad arguments in every form, and the communicator works afterwards.
// ranks: 2
#include "forms.h"

static void refuse(void) {
    int a[4] = {1, 2, 3, 4}, b[4], ones[2] = {1, 1}, at[2] = {0, 1}, negative[2] = {1, -1};
    MPI_Datatype nulls[2] = {MPI_DATATYPE_NULL, MPI_DATATYPE_NULL};
    CHECK_FAILS(MPI_ERR_COMM, RUN_INT(Barrier, barrier, MPI_COMM_NULL));
    CHECK_FAILS(MPI_ERR_ROOT, RUN(Bcast, bcast, a, 1, MPI_INT, 2, WORLD));
    CHECK_FAILS(MPI_ERR_ROOT, RUN(Gather, gather, a, 1, MPI_INT, b, 1, MPI_INT, MPI_ROOT, WORLD));
    CHECK_FAILS(MPI_ERR_ROOT, RUN(Reduce, reduce, a, b, 1, MPI_INT, MPI_SUM, MPI_PROC_NULL, WORLD));
    CHECK_FAILS(MPI_ERR_COUNT, RUN(Bcast, bcast, a, -1, MPI_INT, 0, WORLD));
    CHECK_FAILS(MPI_ERR_COUNT, RUN_INT(Allgatherv, allgatherv, a, 1, MPI_INT, b, negative, at, MPI_INT, WORLD));
    CHECK_FAILS(MPI_ERR_COUNT, RUN_INT(Reduce_scatter, reduce_scatter, a, b, negative, MPI_INT, MPI_SUM, WORLD));
    CHECK_FAILS(MPI_ERR_ARG, RUN_INT(Alltoallv, alltoallv, a, NULL, at, MPI_INT, b, ones, at, MPI_INT, WORLD));
    CHECK_FAILS(MPI_ERR_TYPE, RUN(Scatter, scatter, a, 1, MPI_INT, b, 1, MPI_DATATYPE_NULL, 0, WORLD));
    CHECK_FAILS(MPI_ERR_TYPE, RUN_INT(Alltoallw, alltoallw, a, ones, at, nulls, b, ones, at, nulls, WORLD));
    CHECK_FAILS(MPI_ERR_BUFFER, RUN(Bcast, bcast, NULL, 1, MPI_INT, 0, WORLD));
    CHECK_FAILS(MPI_ERR_BUFFER, RUN(Allreduce, allreduce, a, MPI_IN_PLACE, 1, MPI_INT, MPI_SUM, WORLD));
    CHECK_FAILS(MPI_ERR_BUFFER, RUN(Reduce, reduce, MPI_IN_PLACE, b, 1, MPI_INT, MPI_SUM, 1 - rank, WORLD));
    CHECK_FAILS(MPI_ERR_BUFFER, RUN(Alltoall, alltoall, a, 1, MPI_INT, a, 1, MPI_INT, WORLD));
    CHECK_FAILS(MPI_ERR_OP, RUN(Allreduce, allreduce, a, b, 1, MPI_INT, MPI_OP_NULL, WORLD));
    CHECK_FAILS(MPI_ERR_OP, RUN(Scan, scan, a, b, 1, MPI_FLOAT, MPI_BAND, WORLD));
    CHECK_FAILS(MPI_ERR_OP, RUN(Exscan, exscan, a, b, 1, MPI_INT, MPI_REPLACE, WORLD));

    int code = RUN(Bcast, bcast, a, rank ? 1 : 2, MPI_INT, 0, WORLD);
    CHECK(code == (rank ? MPI_ERR_TRUNCATE : MPI_SUCCESS));
}

int main(void) {
    int item = 0;
    MPI_Op op = MPI_SUM;
    start();
    return_errors();
    for (form = 0; form < FORMS; form++) refuse();
    CHECK_FAILS(MPI_ERR_COUNT, MPI_Allgather_c(MPI_IN_PLACE, 0, MPI_INT, &item, (MPI_Count)1 << 62, MPI_INT, WORLD));
    CHECK_FAILS(MPI_ERR_OP, MPI_Op_free(&op));
    CHECK_FAILS(MPI_ERR_ARG, MPI_Op_create(NULL, 1, &op));
    return MPI_Finalize();
}
