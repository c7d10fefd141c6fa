/* The collectives that combine data. All ranks use one type, as the standard demands. */
#include "area.h"
#include "forms.h"

#include <pthread.h>

typedef enum { ALLREDUCE, REDUCE, SCATTER_BLOCK, SCATTER, SCAN, EXSCAN, LOCAL } Kind;

typedef struct {
    Kind kind;
    Operation operation;
    Element element;
    Type type;
    bool in_place;
    Root root;
    /* In elements: the whole vector, and the part of the result that this rank gets. */
    long length, first, kept;
    int shares[MOST_RANKS];
} Plan;

/* A derived type carries its model under this key, for the user's operation. */
static int model_key;
static MPI_Op composition;

static void compose_items(void *left, void *right, int *count, MPI_Datatype *handle) {
    const Type *type;
    int is_derived;
    MPI_Type_get_attr(*handle, model_key, &type, &is_derived);
    for (long nth = 0; nth < *count * (is_derived ? type->length : 1); nth++) {
        long at = is_derived ? offset_of(type, nth) : nth * 4;
        uint32_t *result = (uint32_t *)((char *)right + at);
        *result = compose(*(uint32_t *)((char *)left + at), *result);
    }
}

static void create_composition(void) {
    MPI_Type_create_keyval(MPI_TYPE_NULL_COPY_FN, MPI_TYPE_NULL_DELETE_FN, &model_key, NULL);
    MPI_Op_create(compose_items, 0, &composition);
}

static void use_composition(Case *c, Plan *plan) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, create_composition);
    plan->operation.handle = composition;
    if (plan->type.handle != plan->element.handle) OK(MPI_Type_set_attr(plan->type.handle, model_key, &plan->type));
}

/* Both groups of an intercommunicator must share out the same length. */
static void draw_shares(Case *c, Plan *plan, long share) {
    int items = share / plan->type.length * (c->is_inter ? c->peers : 1);
    Random random = random_from(c->seed, ~c->side);
    for (int rank = 0; rank < c->size; rank++) plan->shares[rank] = items;
    for (int moves = plan->kind == SCATTER ? c->size : 0; moves > 0; moves--) {
        int *from = &plan->shares[draw(&random, c->size)],
            moved = one_in(&random, 2) ? *from : draw(&random, *from + 1);
        *from -= moved;
        plan->shares[draw(&random, c->size)] += moved;
    }
    for (int rank = 0; rank < c->rank; rank++) plan->first += plan->shares[rank] * plan->type.length;
    plan->kept = plan->shares[c->rank] * plan->type.length;
    plan->length = (long)items * c->size * plan->type.length;
}

static void draw_plan(Case *c, Plan *plan) {
    static const char *NAMES[] = {"Allreduce", "Reduce", "Reduce_scatter_block", "Reduce_scatter",
                                  "Scan",      "Exscan", "Reduce_local"};
    *plan = (Plan){.kind = one_in(&c->shared, 4) ? ALLREDUCE : draw(&c->shared, c->is_inter ? SCAN : LOCAL + 1)};
    plan->in_place = !c->is_inter && plan->kind != LOCAL && one_in(&c->shared, 3);
    plan->operation = draw_operation(c, COMPOSE);
    tell(c, "\n  MPI_%s%s with %s of", NAMES[plan->kind], plan->in_place ? " in place" : "", plan->operation.name);
    plan->element = draw_predefined(c, plan->operation.groups);
    bool is_scattered = plan->kind == SCATTER || plan->kind == SCATTER_BLOCK;
    long most = (600 + 40 * MAX(c->size, c->peers)) * KIB, shares = c->size * (c->is_inter ? c->peers : 1);
    plan->kept = plan->length = draw_length(c, &plan->element, is_scattered ? most / shares : most);
    bool is_plain = plan->operation.code != COMPOSE && one_in(&c->shared, 2);
    plan->type =
        is_plain ? plain_type(c, &plan->element) : draw_type(c, &c->shared, &plan->element, plan->length, ANY_ORDER);
    if (is_scattered) draw_shares(c, plan, plan->length);
    if (plan->operation.code == COMPOSE) use_composition(c, plan);
    tell(c, ", %ld elements", plan->length);
    if (plan->kind == REDUCE) plan->root = draw_root(c);
    if (plan->kind == REDUCE && !plan->root.is_me) plan->in_place = false, plan->kept = 0;
    draw_form(c, draw_rounds(c, plan->length * plan->element.bytes));
}

static void call(Case *c, const Plan *plan, void *from, void *to) {
    int count = plan->length / plan->type.length;
    MPI_Datatype type = plan->type.handle;
    MPI_Op op = plan->operation.handle;
    switch (plan->kind) {
    case ALLREDUCE: COLLECTIVE(Allreduce, Iallreduce, from, to, count, type, op); break;
    case REDUCE: COLLECTIVE(Reduce, Ireduce, from, to, count, type, op, plan->root.argument); break;
    case SCATTER_BLOCK:
        COLLECTIVE(Reduce_scatter_block, Ireduce_scatter_block, from, to, plan->shares[0], type, op);
        break;
    case SCATTER: COLLECTIVE(Reduce_scatter, Ireduce_scatter, from, to, plan->shares, type, op); break;
    case SCAN: COLLECTIVE(Scan, Iscan, from, to, count, type, op); break;
    case EXSCAN: COLLECTIVE(Exscan, Iexscan, from, to, count, type, op); break;
    case LOCAL: OK(MPI_Reduce_local(from, to, count, type, op));
    }
}

void reduce_collectively(Case *c) {
    Plan *plan = allocate(c, sizeof *plan);
    draw_plan(c, plan);
    const Element *element = &plan->element;
    Code code = plan->operation.code;
    Area *in = area_of(c, "receive buffer", plan->type, plan->in_place ? plan->length : plan->kept);
    Area *out = plan->in_place ? in : area_of(c, "send buffer", plan->type, plan->length);
    int me = own_member(c, c->rank), first = plan->kind == LOCAL ? me : peer_member(c, 0);
    int end = plan->kind == LOCAL ? me + 2 : plan->kind == SCAN ? me + 1 : plan->kind == EXSCAN ? me : first + c->peers;
    EACH_ROUND {
        Values own = operands(c, element, code, me);
        fill(out, 0, own);
        if (plan->kind == LOCAL) fill(in, 0, operands(c, element, code, me + 1));
        call(c, plan, plan->in_place ? MPI_IN_PLACE : out->origin, in->origin);
        if (first < end && plan->kept > 0)
            take_some(c, in, 0, fold(c, element, code, first, end), plan->first, plan->kept);
        if (first == end || plan->in_place) discard(in, 0);
        expect_blank(c, in);
        if (!plan->in_place) expect_only(c, out, own);
    }
}

/* Sums that round: every call on a new communicator, and every rank, must get the same bits. */
void reduce_repeatably(Case *c) {
    long length = draw_length(c, &(Element){.bytes = sizeof(double)}, 300 * KIB), bytes = length * sizeof(double);
    double *terms = allocate(c, bytes), *sums = allocate(c, bytes), *first = allocate(c, bytes);
    for (long at = 0; at < length; at++) terms[at] = (int64_t)random_bits(&c->own) / 3.0 / between(&c->own, 1, 1000);
    tell(c, "\n  the same MPI_Allreduce of %ld doubles that round", length);
    draw_form(c, 12);
    MPI_Comm parent = c->comm;
    OK(MPI_Comm_dup(parent, &c->comm));
    EACH_ROUND {
        COLLECTIVE(Allreduce, Iallreduce, terms, sums, length, MPI_DOUBLE, MPI_SUM);
        if (c->round == 0) memcpy(first, sums, bytes);
        if (memcmp(first, sums, bytes) != 0) fail(c, "the bits differ from those of the first round");
    }
    OK(MPI_Bcast(first, length, MPI_DOUBLE, 0, parent));
    if (memcmp(first, sums, bytes) != 0) fail(c, "the bits differ from those of rank 0");
    OK(MPI_Comm_free(&c->comm));
    c->comm = parent;
}
