/* The neighbourhood collectives, on a random directed graph with loops and parallel edges. */
#include "area.h"
#include "forms.h"

enum { MOST_EDGES = 24 };

/* The edges that leave or enter this rank, in the order in which both ends list them. */
typedef struct {
    int count, ranks[MOST_EDGES];
    long keys[MOST_EDGES], lengths[MOST_EDGES];
} Edges;

static void add_edge(Edges *edges, int rank, long key, long length) {
    edges->ranks[edges->count] = rank, edges->keys[edges->count] = key, edges->lengths[edges->count++] = length;
}

static void call(Case *c, bool gathers, Arrangement arrangement, const Area *out, const Area *in) {
#define VARYING(area) area->origin, area->counts, area->displacements, area->handles[0]
    MPI_Aint *from = allocate(c, MOST_EDGES * sizeof *from), *to = allocate(c, MOST_EDGES * sizeof *to);
    for (int nth = 0; nth < MOST_EDGES; nth++) from[nth] = out->places[nth], to[nth] = in->places[nth];
    if (gathers && arrangement == ADJOINING) COLLECTIVE(Neighbor_allgather, Ineighbor_allgather, DATA(out), DATA(in));
    else if (gathers) COLLECTIVE(Neighbor_allgatherv, Ineighbor_allgatherv, DATA(out), VARYING(in));
    else if (arrangement == ADJOINING) COLLECTIVE(Neighbor_alltoall, Ineighbor_alltoall, DATA(out), DATA(in));
    else if (arrangement == SCATTERED) COLLECTIVE(Neighbor_alltoallv, Ineighbor_alltoallv, VARYING(out), VARYING(in));
    else
        COLLECTIVE(Neighbor_alltoallw, Ineighbor_alltoallw, out->origin, out->counts, from, out->handles, in->origin,
                   in->counts, to, in->handles);
}

void trade_with_neighbours(Case *c) {
    bool gathers = one_in(&c->shared, 2);
    Arrangement arrangement = draw(&c->shared, gathers ? 2 : 3);
    int edges = draw(&c->shared, MIN(MOST_EDGES, 4 * c->size) + 1);
    tell(c, "\n  MPI_Neighbor_%s%s on %d edges, of", gathers ? "allgather" : "alltoall",
         (const char *[]){"", "v", "w"}[arrangement], edges);
    Element element = draw_element(c);
    long unit = draw_length(c, &element, 600 * KIB / (1 + edges / c->size));
    Edges leaving = {0}, entering = {0};
    for (int edge = 0; edge < edges; edge++) {
        int from = draw(&c->shared, c->size), to = draw(&c->shared, c->size), key = gathers ? from : edge;
        long length = arrangement == ADJOINING ? unit : unit * ((key + c->number) % 3);
        if (from == c->rank) add_edge(&leaving, to, key, length);
        if (to == c->rank) add_edge(&entering, from, key, length);
    }
    draw_form(c, draw_rounds(c, unit * element.bytes));
    int sent = gathers ? MIN(leaving.count, 1) : leaving.count;
    Area *out =
        draw_blocks(c, "send buffer", &element, MAX(sent, 1), leaving.lengths, gathers ? ADJOINING : arrangement);
    Area *in = draw_blocks(c, "receive buffer", &element, MAX(entering.count, 1), entering.lengths, arrangement);
    MPI_Comm parent = c->comm;
    OK(MPI_Dist_graph_create_adjacent(parent, entering.count, entering.ranks, MPI_UNWEIGHTED, leaving.count,
                                      leaving.ranks, MPI_UNWEIGHTED, MPI_INFO_NULL, 0, &c->comm));
    EACH_ROUND {
        for (int nth = 0; nth < sent; nth++) fill(out, nth, any_values(c, &element, leaving.keys[nth]));
        call(c, gathers, arrangement, out, in);
        for (int nth = 0; nth < entering.count; nth++) take(c, in, nth, any_values(c, &element, entering.keys[nth]));
        expect_blank(c, in);
    }
    OK(MPI_Comm_free(&c->comm));
    c->comm = parent;
}
