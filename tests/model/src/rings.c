/* Every rank sends to one neighbour and receives from the other, in one call or in partitions. */
#include "area.h"
#include "forms.h"

typedef struct {
    Element element;
    long length;
    int to, from;
} Ring;

static Ring draw_ring(Case *c, long most_bytes) {
    Ring ring = {.element = draw_element(c)};
    int step = draw(&c->shared, c->size);
    ring.length = draw_length(c, &ring.element, most_bytes);
    ring.to = (c->rank + step) % c->size, ring.from = (c->rank + c->size - step) % c->size;
    tell(c, ", to rank %d", ring.to);
    return ring;
}

void shift_around_ring(Case *c) {
    bool replaces = one_in(&c->shared, 2), blocks = one_in(&c->own, 2);
    tell(c, "\n  MPI_%sendrecv%s of", blocks ? "S" : "Is", replaces ? "_replace" : "");
    Ring ring = draw_ring(c, 1100 * KIB);
    Area *in = draw_area(c, "receive buffer", &ring.element, ring.length);
    Area *out = replaces ? in : draw_area(c, "send buffer", &ring.element, ring.length);
    c->rounds = between(&c->shared, 1, 3);
    EACH_ROUND {
        MPI_Status status;
        fill(out, 0, any_values(c, &ring.element, c->rank));
        if (replaces && blocks) OK(MPI_Sendrecv_replace(DATA(in), ring.to, 0, ring.from, 0, c->comm, &status));
        else if (replaces) OK(MPI_Isendrecv_replace(DATA(in), ring.to, 0, ring.from, 0, c->comm, &c->request));
        else if (blocks) OK(MPI_Sendrecv(DATA(out), ring.to, 0, DATA(in), ring.from, 0, c->comm, &status));
        else OK(MPI_Isendrecv(DATA(out), ring.to, 0, DATA(in), ring.from, 0, c->comm, &c->request));
        if (!blocks) complete_all(c, 1, &c->request, &status);
        EXPECT(status.MPI_SOURCE == ring.from);
        expect_only(c, in, any_values(c, &ring.element, ring.from));
    }
}

/* The two ends cut the message differently. */
static Area *draw_partitions(Case *c, const char *role, const Ring *ring, int multiple, int *partitions) {
    *partitions = draw_divisor(&c->own, multiple);
    tell(c, "\n  the %s has %d partitions", role, *partitions);
    long length = ring->length * multiple;
    return area_of(c, role, draw_type(c, &c->own, &ring->element, length / *partitions, ANY_ORDER), length);
}

void send_partitions(Case *c) {
    enum { MOST_PARTITIONS = 24 };
    int multiple = between(&c->shared, 1, MOST_PARTITIONS), sent, received, order[MOST_PARTITIONS];
    tell(c, "\n  a partitioned message of");
    Ring ring = draw_ring(c, 600 * KIB / multiple);
    Area *out = draw_partitions(c, "send buffer", &ring, multiple, &sent);
    Area *in = draw_partitions(c, "receive buffer", &ring, multiple, &received);
    MPI_Request requests[2];
    OK(MPI_Psend_init(out->origin, sent, out->counts[0] / sent, out->handles[0], ring.to, 0, c->comm, MPI_INFO_NULL,
                      &requests[0]));
    OK(MPI_Precv_init(in->origin, received, in->counts[0] / received, in->handles[0], ring.from, 0, c->comm,
                      MPI_INFO_NULL, &requests[1]));
    c->rounds = between(&c->shared, 1, 3);
    EACH_ROUND {
        OK(MPI_Startall(2, requests));
        fill(out, 0, any_values(c, &ring.element, c->rank));
        for (int nth = 0; nth < sent; nth++) order[nth] = nth;
        shuffle(&c->own, order, sent);
        int singly = draw(&c->own, sent + 1), awaited = draw(&c->own, received);
        for (int nth = 0; nth < singly; nth++) OK(MPI_Pready(order[nth], requests[0]));
        if (singly == 0) OK(MPI_Pready_range(0, sent - 1, requests[0]));
        else OK(MPI_Pready_list(sent - singly, order + singly, requests[0]));
        for (int has_arrived = one_in(&c->own, 2); !has_arrived;) OK(MPI_Parrived(requests[1], awaited, &has_arrived));
        complete_all(c, 2, requests, (MPI_Status[2]){0});
        expect_only(c, in, any_values(c, &ring.element, ring.from));
    }
    OK(MPI_Request_free(&requests[0]));
    OK(MPI_Request_free(&requests[1]));
}
