// Grids map ranks to coordinates and neighbours, survive duplication, and split into subgrids.
// ranks: 7
#include "../comm/members.h"

static void check_grid(MPI_Comm grid) {
    int dims[2], periods[2], coords[2], from, to, row = rank / 3, column = rank % 3;
    MPI_Cart_get(grid, 2, dims, periods, coords);
    CHECK(dims[0] == 2 && dims[1] == 3 && !periods[0] && periods[1] && coords[0] == row && coords[1] == column);
    MPI_Cart_coords(grid, 5, 2, coords);
    CHECK(coords[0] == 1 && coords[1] == 2);
    MPI_Cart_rank(grid, (int[]){1, -4}, &to);
    CHECK(to == 5);
    MPI_Cart_shift(grid, 0, 1, &from, &to);
    CHECK(from == (row ? column : MPI_PROC_NULL) && to == (row ? MPI_PROC_NULL : rank + 3));
    MPI_Cart_shift(grid, 1, -0x7fffffff - 1, &from, &to);
    CHECK(from == row * 3 + (column + 2) % 3 && to == row * 3 + (column + 1) % 3);
    CHECK_FAILS(MPI_ERR_ARG, MPI_Cart_rank(grid, (int[]){2, 0}, &to));
    CHECK_FAILS(MPI_ERR_ARG, MPI_Cart_shift(grid, 2, 1, &from, &to));
    CHECK_FAILS(MPI_ERR_ARG, MPI_Cart_coords(grid, 0, 1, coords));
    CHECK_FAILS(MPI_ERR_RANK, MPI_Cart_coords(grid, 6, 2, coords));
    CHECK_FAILS(MPI_ERR_TOPOLOGY, MPI_Graphdims_get(grid, &from, &to));
}

static void check_subgrids(MPI_Comm grid) {
    MPI_Comm part;
    int length, period, coordinate, first = rank / 3 * 3;
    MPI_Cart_sub(grid, (int[]){1, 0}, &part);
    check_members(part, LIST(rank % 3, rank % 3 + 3));
    MPI_Cart_sub(grid, (int[]){0, 1}, &part);
    check_members(part, LIST(first, first + 1, first + 2));
    MPI_Cart_get(part, 1, &length, &period, &coordinate);
    CHECK(length == 3 && period && coordinate == rank % 3);
    MPI_Cart_sub(grid, (int[]){0, 0}, &part);
    check_members(part, LIST(rank));
    CHECK(MPI_Cartdim_get(part, &length) == MPI_SUCCESS && length == 0);
}

int main(void) {
    int dims[3] = {0, 7, 0}, periods[3] = {0, 1, 0}, number;
    MPI_Comm grid, copy;
    start();
    return_errors();
    MPI_Dims_create(7 * 72, 3, dims);
    CHECK(dims[0] == 9 && dims[1] == 7 && dims[2] == 8);
    CHECK_FAILS(MPI_ERR_DIMS, MPI_Dims_create(10, 2, (int[]){0, 3}));
    CHECK_FAILS(MPI_ERR_DIMS, MPI_Dims_create(10, 1, (int[]){5}));
    CHECK_FAILS(MPI_ERR_DIMS, MPI_Dims_create(10, -1, dims));
    CHECK_FAILS(MPI_ERR_DIMS, MPI_Cart_create(WORLD, 1, (int[]){0}, periods, 0, &grid));
    CHECK_FAILS(MPI_ERR_ARG, MPI_Cart_create(WORLD, 3, (int[]){1 << 30, 1 << 30, 16}, periods, 0, &grid));

    MPI_Cart_map(WORLD, 2, (int[]){2, 3}, periods, &number);
    CHECK(number == (rank < 6 ? rank : MPI_UNDEFINED));
    MPI_Cart_create(WORLD, 2, (int[]){2, 3}, periods, 1, &grid);
    CHECK((grid == MPI_COMM_NULL) == (rank == 6));
    if (rank < 6) {
        MPI_Comm_dup(grid, &copy);
        check_grid(copy);
        check_subgrids(grid);
        MPI_Comm_split(grid, 0, 0, &copy);
        MPI_Topo_test(copy, &number);
        CHECK(number == MPI_UNDEFINED);
    }
    return MPI_Finalize();
}
