/* The heat equation on the unit square, by explicit finite differences on a 2-D grid of ranks.
 *
 * The edges are held at zero, and the start is sin(pi x) sin(pi y). The scheme shrinks that shape by a known factor in
 * each step, so the result can be checked at every point. */
#include <math.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

enum { POINTS = 256, STEPS = 2000 }; /* interior points along each axis */
static const double PI = 3.14159265358979323846, COURANT = 0.2, SPACING = 1.0 / (POINTS + 1);

/* One rank's part of the grid, with a halo one point wide. Axis 0 is rows and axis 1 is columns. */
typedef struct {
    MPI_Comm grid;
    int first[2], count[2], before[2], after[2], stride[2];
    MPI_Datatype edge[2];
} Tile;

static Tile make_tile(void) {
    Tile tile;
    int ranks, shape[2] = {0, 0}, periodic[2] = {0, 0}, place[2];
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    MPI_Dims_create(ranks, 2, shape);
    MPI_Cart_create(MPI_COMM_WORLD, 2, shape, periodic, 1, &tile.grid);
    MPI_Cart_get(tile.grid, 2, shape, periodic, place);
    for (int axis = 0; axis < 2; axis++) {
        tile.first[axis] = POINTS * place[axis] / shape[axis];
        tile.count[axis] = POINTS * (place[axis] + 1) / shape[axis] - tile.first[axis];
        MPI_Cart_shift(tile.grid, axis, 1, &tile.before[axis], &tile.after[axis]);
    }
    tile.stride[0] = tile.count[1] + 2;
    tile.stride[1] = 1;
    for (int axis = 0; axis < 2; axis++) {
        MPI_Type_vector(tile.count[!axis], 1, tile.stride[!axis], MPI_DOUBLE, &tile.edge[axis]);
        MPI_Type_commit(&tile.edge[axis]);
    }
    return tile;
}

static void exchange_halos(const Tile *tile, double *u) {
    MPI_Request requests[8], *next = requests;
    for (int axis = 0; axis < 2; axis++) {
        int step = tile->stride[axis];
        double *low = u + tile->stride[0] + 1, *high = low + (tile->count[axis] - 1) * step;
        MPI_Irecv(low - step, 1, tile->edge[axis], tile->before[axis], 0, tile->grid, next++);
        MPI_Irecv(high + step, 1, tile->edge[axis], tile->after[axis], 1, tile->grid, next++);
        MPI_Isend(high, 1, tile->edge[axis], tile->after[axis], 0, tile->grid, next++);
        MPI_Isend(low, 1, tile->edge[axis], tile->before[axis], 1, tile->grid, next++);
    }
    MPI_Waitall(8, requests, MPI_STATUSES_IGNORE);
}

static void diffuse(const Tile *tile, const double *u, double *next) {
    int width = tile->stride[0];
    for (int i = 1; i <= tile->count[0]; i++)
        for (int at = i * width + 1; at <= i * width + tile->count[1]; at++)
            next[at] = u[at] + COURANT * (u[at - width] + u[at + width] + u[at - 1] + u[at + 1] - 4 * u[at]);
}

static double initial(const Tile *tile, int i, int j) {
    return sin(PI * (tile->first[0] + i) * SPACING) * sin(PI * (tile->first[1] + j) * SPACING);
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    Tile tile = make_tile();
    int rank, ranks, width = tile.stride[0], cells = (tile.count[0] + 2) * width;
    MPI_Comm_rank(tile.grid, &rank);
    MPI_Comm_size(tile.grid, &ranks);

    double *both = calloc(2 * cells, sizeof *both), *u = both, *next = both + cells;
    for (int i = 1; i <= tile.count[0]; i++)
        for (int j = 1; j <= tile.count[1]; j++) u[i * width + j] = initial(&tile, i, j);

    double seconds = -MPI_Wtime();
    for (int step = 0; step < STEPS; step++) {
        double *old = u;
        exchange_halos(&tile, u);
        diffuse(&tile, u, next);
        u = next;
        next = old;
    }
    seconds += MPI_Wtime();

    double peak = pow(1 - 8 * COURANT * pow(sin(PI * SPACING / 2), 2), STEPS), error = 0;
    for (int i = 1; i <= tile.count[0]; i++)
        for (int j = 1; j <= tile.count[1]; j++) error += pow(u[i * width + j] - peak * initial(&tile, i, j), 2);
    MPI_Allreduce(MPI_IN_PLACE, &error, 1, MPI_DOUBLE, MPI_SUM, tile.grid);
    error = sqrt(error) / POINTS;
    int right = error < 1e-12;
    if (rank == 0)
        printf("%d x %d points, %d steps, %d ranks, %.3f s: error %.1e, %s\n", POINTS, POINTS, STEPS, ranks, seconds,
               error, right ? "correct" : "WRONG");

    free(both);
    for (int axis = 0; axis < 2; axis++) MPI_Type_free(&tile.edge[axis]);
    MPI_Comm_free(&tile.grid);
    MPI_Finalize();
    return !right;
}
