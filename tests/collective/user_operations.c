// A user's operation combines in rank order, gets its datatype, and outlives its handle.
// ranks: 1 3
#include "forms.h"

/* Joins decimal digits, which does not commute. */
static long joined(long left, long right) {
    for (long rest = right; rest > 0; rest /= 10) left *= 10;
    return left + right;
}

static void join_c(void *left, void *right, MPI_Count *len, MPI_Datatype *datatype) {
    CHECK(*datatype == MPI_LONG);
    for (MPI_Count i = 0; i < *len; i++) ((long *)right)[i] = joined(((long *)left)[i], ((long *)right)[i]);
}

static void join(void *left, void *right, int *len, MPI_Datatype *datatype) {
    join_c(left, right, &(MPI_Count){*len}, datatype);
}

static long digits_below(int end) { return end ? joined(digits_below(end - 1), end) : 0; }

static void check_order(MPI_Op op) {
    long mine[3] = {rank + 1, rank + 1, rank + 1}, result[3];
    RUN(Allreduce, allreduce, mine, result, 3, MPI_LONG, op, WORLD);
    CHECK(result[2] == digits_below(size));
    RUN(Reduce, reduce, mine, result, 1, MPI_LONG, op, size / 2, WORLD);
    CHECK(result[0] == digits_below(size));
    RUN(Scan, scan, mine, result, 1, MPI_LONG, op, WORLD);
    CHECK(result[0] == digits_below(rank + 1));
    RUN(Exscan, exscan, mine, result, 1, MPI_LONG, op, WORLD);
    CHECK(rank == 0 || result[0] == digits_below(rank));
    RUN(Reduce_scatter_block, reduce_scatter_block, MPI_IN_PLACE, mine, 1, MPI_LONG, op, WORLD);
    CHECK(mine[0] == digits_below(size));
}

int main(void) {
    MPI_Op op, large;
    int commutes;
    start();
    MPI_Op_create(join, 0, &op);
    MPI_Op_create_c(join_c, 0, &large);
    MPI_Op_commutative(op, &commutes);
    CHECK(!commutes);
    MPI_Op_commutative(MPI_SUM, &commutes);
    CHECK(commutes);
    for (form = 0; form < FORMS; form++) check_order(op), check_order(large);

    long left = 12, right = 3, mine = rank + 1;
    MPI_Reduce_local(&left, &right, 1, MPI_LONG, op);
    CHECK(left == 12 && right == 123);
    MPI_Reduce_local_c(&left, &right, 1, MPI_LONG, MPI_SUM);
    CHECK(right == 135);

    MPI_Request request;
    MPI_Allreduce_init(&mine, &right, 1, MPI_LONG, op, WORLD, MPI_INFO_NULL, &request);
    MPI_Op_free(&op);
    CHECK(op == MPI_OP_NULL);
    MPI_Start(&request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK(right == digits_below(size));
    MPI_Request_free(&request);
    MPI_Op_free(&large);
    return MPI_Finalize();
}
