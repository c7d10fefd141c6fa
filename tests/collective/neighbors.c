// Neighbourhood collectives put each block in its place: on grids where both neighbours are one rank or none, and on
// graphs with repeated edges or no edges.
// ranks: 1 2 3
#include "forms.h"

enum { MOST = 4 };

/* Block `i` comes from `sources[i]`, who sent it as block `sent_as[i]`. */
static void check_exchanges(MPI_Comm comm, int degree, const int *sources, const int *sent_as) {
    int out[MOST], in[MOST], ones[MOST], forward[MOST], backward[MOST];
    MPI_Aint forward_bytes[MOST], backward_bytes[MOST];
    MPI_Datatype types[MOST];
    for (int i = 0; i < MOST; i++) {
        out[i] = 10 * rank + i, ones[i] = 1, types[i] = MPI_INT;
        forward[i] = i, backward[i] = MOST - 1 - i;
        forward_bytes[i] = forward[i] * sizeof(int), backward_bytes[i] = backward[i] * sizeof(int);
    }
    for (form = 0; form < FORMS; form++)
        for (int routine = 0; routine < 5; routine++) {
            memset(in, -1, sizeof in);
            if (routine == 0) RUN(Neighbor_allgather, neighbor_allgather, out, 1, MPI_INT, in, 1, MPI_INT, comm);
            if (routine == 1) RUN(Neighbor_alltoall, neighbor_alltoall, out, 1, MPI_INT, in, 1, MPI_INT, comm);
            if (routine == 2)
                RUN_INT(Neighbor_allgatherv, neighbor_allgatherv, out, 1, MPI_INT, in, ones, backward, MPI_INT, comm);
            if (routine == 3)
                RUN_INT(Neighbor_alltoallv, neighbor_alltoallv, out, ones, forward, MPI_INT, in, ones, backward,
                        MPI_INT, comm);
            if (routine == 4)
                RUN_INT(Neighbor_alltoallw, neighbor_alltoallw, out, ones, forward_bytes, types, in, ones,
                        backward_bytes, types, comm);
            for (int i = 0; i < MOST; i++) {
                int is_gather = routine == 0 || routine == 2, is_untouched = i >= degree || sources[i] == MPI_PROC_NULL;
                int expected = is_untouched ? -1 : 10 * sources[i] + (is_gather ? 0 : sent_as[i]);
                CHECK(in[routine < 2 ? i : backward[i]] == expected);
            }
        }
    MPI_Comm_free(&comm);
}

int main(void) {
    MPI_Comm comm;
    int sources[MOST], item = 0;
    start();
    for (int periodic = 0; periodic < 2; periodic++) {
        MPI_Cart_create(WORLD, 2, (int[]){size, 1}, (int[]){periodic, !periodic}, 0, &comm);
        MPI_Cart_shift(comm, 0, 1, &sources[0], &sources[1]);
        MPI_Cart_shift(comm, 1, 1, &sources[2], &sources[3]);
        check_exchanges(comm, 4, sources, (int[]){1, 0, 3, 2});
    }
    int next = (rank + 1) % size, before = (rank + size - 1) % size;
    int from[3] = {before, before, rank}, ones[3] = {1, 1, 1};
    MPI_Dist_graph_create_adjacent(WORLD, 3, from, ones, 3, (int[]){next, next, rank}, ones, MPI_INFO_NULL, 0, &comm);
    check_exchanges(comm, 3, from, (int[]){0, 1, 2});
    MPI_Dist_graph_create_adjacent(WORLD, 0, from, ones, 0, from, ones, MPI_INFO_NULL, 0, &comm);
    CHECK(MPI_Neighbor_allgather(NULL, 1, MPI_INT, NULL, 1, MPI_INT, comm) == MPI_SUCCESS);
    check_exchanges(comm, 0, NULL, NULL);

    return_errors();
    CHECK_FAILS(MPI_ERR_TOPOLOGY, MPI_Neighbor_allgather(&rank, 1, MPI_INT, &item, 1, MPI_INT, WORLD));
    return MPI_Finalize();
}
