// A neighbourhood collective on a graph that every rank knows whole: a star.
// ranks: 4
#include "check.h"

int main(void) {
    MPI_Comm star;
    int heard[3] = {-1, -1, -1}, sources, destinations, is_weighted;
    start();
    return_errors();
    MPI_Graph_create(WORLD, 4, (int[]){3, 4, 5, 6}, (int[]){3, 1, 2, 0, 0, 0}, 0, &star);
    MPI_Neighbor_allgather(&rank, 1, MPI_INT, heard, 1, MPI_INT, star);
    CHECK(memcmp(heard, rank == 0 ? (int[]){3, 1, 2} : (int[]){0, -1, -1}, sizeof heard) == 0);
    CHECK_FAILS(MPI_ERR_TOPOLOGY, MPI_Dist_graph_neighbors_count(star, &sources, &destinations, &is_weighted));
    MPI_Comm_free(&star);
    return MPI_Finalize();
}
