/* The collectives that move data. Every rank draws its own types. */
#include "area.h"
#include "forms.h"

typedef enum { BCAST, GATHER, SCATTER, ALLGATHER, ALLTOALL } Kind;

typedef struct {
    Kind kind;
    Arrangement arrangement;
    Element element;
    long length;
    bool in_place;
    Root root;
} Plan;

/* Names the block that goes from one member to another. */
static long key_of(const Plan *plan, int from, int to) {
    return plan->kind == BCAST ? 0 : plan->kind == ALLGATHER ? from : from * 2 * MOST_RANKS + to;
}

static long length_of(Case *c, const Plan *plan, int from, int to) {
    if (plan->arrangement == ADJOINING) return plan->length;
    /* In place, a pair trades blocks of one length. */
    bool is_mirrored = plan->kind == ALLTOALL && plan->in_place && from > to;
    Random random = random_from(~c->seed, is_mirrored ? key_of(plan, to, from) : key_of(plan, from, to));
    return plan->length * (long[]){0, 1, 1, 2}[draw(&random, 4)];
}

typedef enum { OUT, IN } Direction;

/* What this rank sends or receives: nothing, one block, or one for each peer. */
typedef struct {
    Area *area;
    int blocks;
    long keys[MOST_RANKS];
} Side;

static Side draw_side(Case *c, const Plan *plan, Direction direction, int blocks, bool is_for_all) {
    Side side = {NULL, blocks, {0}};
    long lengths[MOST_RANKS] = {0};
    for (int block = 0; block < blocks; block++) {
        int me = own_member(c, c->rank), peer = peer_member(c, is_for_all ? block : plan->root.rank);
        int from = direction == OUT ? me : peer, to = direction == OUT ? peer : me;
        side.keys[block] = key_of(plan, from, to);
        lengths[block] = length_of(c, plan, from, to);
    }
    const char *role = direction == OUT ? "send buffer" : "receive buffer";
    side.area =
        draw_blocks(c, role, &plan->element, MAX(blocks, 1), lengths, is_for_all ? plan->arrangement : ADJOINING);
    return side;
}

static void call(Case *c, const Plan *plan, const Area *out, const Area *in) {
    bool is_in_place = plan->in_place && (plan->kind >= ALLGATHER || plan->root.is_me),
         varies = plan->arrangement != ADJOINING;
    void *from = is_in_place ? MPI_IN_PLACE : out->origin, *to = is_in_place ? MPI_IN_PLACE : in->origin;
    int root = plan->root.argument;
#define FROM from, out->counts[0], out->handles[0]
#define TO to, in->counts[0], in->handles[0]
#define VARYING(area) area->counts, area->displacements, area->handles[0]
    switch (plan->kind) {
    case BCAST: COLLECTIVE(Bcast, Ibcast, DATA(plan->root.is_me ? out : in), root); break;
    case GATHER:
        if (varies) COLLECTIVE(Gatherv, Igatherv, FROM, in->origin, VARYING(in), root);
        else COLLECTIVE(Gather, Igather, FROM, DATA(in), root);
        break;
    case SCATTER:
        if (varies) COLLECTIVE(Scatterv, Iscatterv, out->origin, VARYING(out), TO, root);
        else COLLECTIVE(Scatter, Iscatter, DATA(out), TO, root);
        break;
    case ALLGATHER:
        if (varies) COLLECTIVE(Allgatherv, Iallgatherv, FROM, in->origin, VARYING(in));
        else COLLECTIVE(Allgather, Iallgather, FROM, DATA(in));
        break;
    case ALLTOALL:
        if (plan->arrangement == SCATTERED_WITH_OWN_TYPES)
            COLLECTIVE(Alltoallw, Ialltoallw, from, out->counts, out->places, out->handles, in->origin, in->counts,
                       in->places, in->handles);
        else if (varies) COLLECTIVE(Alltoallv, Ialltoallv, from, VARYING(out), in->origin, VARYING(in));
        else COLLECTIVE(Alltoall, Ialltoall, FROM, DATA(in));
    }
}

static Plan draw_plan(Case *c) {
    Plan plan = {.kind = draw(&c->shared, 5)};
    plan.arrangement =
        plan.kind == BCAST || one_in(&c->shared, 3) ? ADJOINING : draw(&c->shared, plan.kind == ALLTOALL ? 3 : 2);
    plan.in_place = !c->is_inter && plan.kind != BCAST && one_in(&c->shared, 3);
    tell(c, "\n  MPI_%s%s%s of", (const char *[]){"Bcast", "Gather", "Scatter", "Allgather", "Alltoall"}[plan.kind],
         (const char *[]){"", "v", "w"}[plan.arrangement], plan.in_place ? " in place" : "");
    plan.element = draw_element(c);
    long ranks = MAX(c->size, c->peers), most = (600 + 40 * ranks) * KIB;
    plan.length = draw_length(c, &plan.element, plan.kind == BCAST ? most : most / ranks);
    tell(c, ", in blocks of %s%ld", plan.arrangement == ADJOINING ? "" : "0, 1 or 2 times ", plan.length);
    if (plan.kind < ALLGATHER) plan.root = draw_root(c);
    draw_form(c, draw_rounds(c, plan.length * plan.element.bytes));
    return plan;
}

void move_collectively(Case *c) {
    Plan plan = draw_plan(c);
    Kind kind = plan.kind;
    int at_root = plan.root.is_me ? c->peers : 0, partner = plan.root.is_my_partner, all = c->peers;
    bool sends_to_all = kind == SCATTER || kind == ALLTOALL, receives_from_all = kind == GATHER || kind >= ALLGATHER;
    int sent = (int[]){plan.root.is_me, partner, at_root, 1, all}[kind];
    int received = (int[]){partner && !plan.root.is_me, at_root, partner, all, all}[kind];
    bool is_in_place = plan.in_place && (kind >= ALLGATHER || plan.root.is_me);
    Side out = draw_side(c, &plan, OUT, sent, sends_to_all);
    Side in = draw_side(c, &plan, IN, is_in_place && kind == SCATTER ? 0 : received, receives_from_all);
    bool sends_from_in = is_in_place && kind != SCATTER;
    EACH_ROUND {
        for (int block = 0; block < sent; block++) {
            Values values = any_values(c, &plan.element, out.keys[block]);
            fill(sends_from_in ? in.area : out.area, sends_from_in && kind != ALLTOALL ? c->rank : block, values);
        }
        call(c, &plan, out.area, in.area);
        for (int block = 0; block < in.blocks; block++)
            take(c, in.area, block, any_values(c, &plan.element, in.keys[block]));
        for (int block = 0; block < sent && !sends_from_in; block++)
            take(c, out.area, block, any_values(c, &plan.element, out.keys[block]));
        expect_blank(c, in.area);
        expect_blank(c, out.area);
    }
}
