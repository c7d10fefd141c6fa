// An undistributed axis, a real type by its size, and nesting without end.
// ranks: 1
#include "check.h"

static void undistributed_axis(void) {
    int grid[4][3], packed[6], position = 0;
    MPI_Datatype rows;
    for (int at = 0; at < 12; at++) grid[at / 3][at % 3] = at;
    MPI_Type_create_darray(2, 1, 2, (int[]){4, 3}, (int[]){MPI_DISTRIBUTE_BLOCK, MPI_DISTRIBUTE_NONE},
                           (int[]){MPI_DISTRIBUTE_DFLT_DARG, MPI_DISTRIBUTE_DFLT_DARG}, (int[]){2, 1}, MPI_ORDER_C,
                           MPI_INT, &rows);
    MPI_Type_commit(&rows);
    MPI_Pack(grid, 1, rows, packed, sizeof packed, &position, WORLD);
    CHECK(position == sizeof packed && memcmp(packed, grid[2], sizeof packed) == 0);
    MPI_Type_free(&rows);
}

/* The library may refuse some depth, but must not run out of stack. */
static void deep_nesting(void) {
    MPI_Datatype inner, outer;
    int code = MPI_Type_dup(MPI_INT, &inner), depth = 0, from = 7, to = 0;
    for (; code == MPI_SUCCESS && depth < 100000; depth++) {
        code = MPI_Type_create_struct(1, (int[]){1}, (MPI_Aint[]){0}, &inner, &outer);
        if (code == MPI_SUCCESS) MPI_Type_free(&inner), inner = outer;
    }
    CHECK(depth > 1000 && (code == MPI_SUCCESS || code == MPI_ERR_ARG));
    MPI_Type_commit(&inner);
    MPI_Sendrecv(&from, 1, inner, 0, 0, &to, 1, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE);
    CHECK(to == from);
    MPI_Type_free(&inner);
}

int main(void) {
    MPI_Datatype real;
    start();
    return_errors();
    undistributed_axis();
    deep_nesting();
    CHECK(MPI_Type_match_size(MPI_TYPECLASS_REAL, 8, &real) == MPI_SUCCESS && real == MPI_REAL8);
    return MPI_Finalize();
}
