// Graphs keep their edges in order, with loops, repeats and weights, whoever names them.
// ranks: 4
#include "check.h"

static int kind_of(MPI_Comm comm) {
    int kind;
    MPI_Topo_test(comm, &kind);
    return kind;
}

static void check_graph(void) {
    int index[3] = {2, 2, 5}, edges[5] = {2, 2, 0, 2, 0}, found_index[3], found[5] = {0, 0, -1}, nodes, count;
    MPI_Comm graph;
    CHECK_FAILS(MPI_ERR_TOPOLOGY, MPI_Graph_create(WORLD, 2, index, edges, 0, &graph));
    CHECK_FAILS(MPI_ERR_ARG, MPI_Graph_create(WORLD, 2, (int[]){2, 1}, edges, 0, &graph));
    MPI_Graph_map(WORLD, 3, index, edges, &count);
    CHECK(count == (rank < 3 ? rank : MPI_UNDEFINED));
    MPI_Graph_create(WORLD, 3, index, edges, 0, &graph);
    CHECK((graph == MPI_COMM_NULL) == (rank == 3));
    if (rank == 3) return;
    MPI_Graphdims_get(graph, &nodes, &count);
    CHECK(kind_of(graph) == MPI_GRAPH && nodes == 3 && count == 5);
    MPI_Graph_neighbors_count(graph, 1, &count);
    MPI_Graph_neighbors(graph, 2, 2, found);
    CHECK(count == 0 && found[0] == 0 && found[1] == 2 && found[2] == -1);
    MPI_Graph_get(graph, 3, 5, found_index, found);
    CHECK(!memcmp(found_index, index, sizeof index) && !memcmp(found, edges, sizeof edges));
}

/* Each rank has one edge to the next, which weighs ten times its source. */
static void check_ring(MPI_Comm ring, int is_weighted) {
    int in, out, weighted, from, to, from_weight = -1, to_weight = -1;
    MPI_Dist_graph_neighbors_count(ring, &in, &out, &weighted);
    CHECK(kind_of(ring) == MPI_DIST_GRAPH && in == 1 && out == 1 && weighted == is_weighted);
    MPI_Dist_graph_neighbors(ring, 1, &from, &from_weight, 1, &to, &to_weight);
    CHECK(from == (rank + 3) % 4 && to == (rank + 1) % 4);
    CHECK(from_weight == (is_weighted ? 10 * from : -1) && to_weight == (is_weighted ? 10 * rank : -1));
    CHECK(MPI_Dist_graph_neighbors(ring, 1, &from, MPI_UNWEIGHTED, 1, &to, MPI_UNWEIGHTED) == MPI_SUCCESS);
}

static void check_distributed(void) {
    int previous = (rank + 3) % 4, next = (rank + 1) % 4, one = 1;
    MPI_Comm ring;
    MPI_Dist_graph_create_adjacent(WORLD, 1, &previous, (int[]){10 * previous}, 1, &next, (int[]){10 * rank},
                                   MPI_INFO_NULL, 0, &ring);
    check_ring(ring, 1);
    MPI_Dist_graph_create(WORLD, rank == 2 ? 4 : 0, (int[]){0, 1, 2, 3}, (int[]){1, 1, 1, 1}, (int[]){1, 2, 3, 0},
                          rank == 2 ? (int[]){0, 10, 20, 30} : MPI_WEIGHTS_EMPTY, MPI_INFO_NULL, 0, &ring);
    check_ring(ring, 1);
    MPI_Dist_graph_create(WORLD, 1, &previous, &one, &rank, MPI_UNWEIGHTED, MPI_INFO_NULL, 1, &ring);
    check_ring(ring, 0);
    CHECK_FAILS(MPI_ERR_RANK, MPI_Dist_graph_create(WORLD, 1, &rank, &one, &size, &one, MPI_INFO_NULL, 0, &ring));
    CHECK_FAILS(MPI_ERR_ARG,
                MPI_Dist_graph_create(WORLD, 1, &rank, &one, &next, MPI_WEIGHTS_EMPTY, MPI_INFO_NULL, 0, &ring));
}

int main(void) {
    start();
    return_errors();
    check_graph();
    check_distributed();
    return MPI_Finalize();
}
