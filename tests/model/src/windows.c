/* One-sided calls on each kind of window, at any displacement, under each kind of synchronisation. */
#include "area.h"
#include "forms.h"

typedef enum { CREATED, ALLOCATED, DYNAMIC, SHARED } Flavour;
typedef enum { FENCE, POST_AND_START, EXCLUSIVE_LOCK, SHARED_LOCK, LOCK_ALL } Epoch;
typedef enum { PUT, GET, ACCUMULATE, GET_ACCUMULATE, FETCH_AND_OP, COMPARE_AND_SWAP } Kind;

typedef struct {
    Flavour flavour;
    Epoch epoch;
    Kind kind;
    Operation operation;
    Element element;
    long length;
    /* Whether all ranks accumulate on one. Otherwise each has its own target, and is the target of `origin`. */
    bool is_contended, has_request;
    int target, origin;
    /* The window's memory has the same layout on all ranks. */
    Area *exposed, *given, *fetched;
    MPI_Aint displacement;
    MPI_Win window;
} Plan;

static void create_window(Case *c, Plan *plan) {
    Area *area = plan->exposed;
    int unit = plan->flavour == DYNAMIC ? 1 : (int[]){1, 1, 4, 8, 24, plan->element.extent}[draw(&c->shared, 6)];
    long lead = (area->lead + unit - 1) / unit * unit + draw(&c->shared, one_in(&c->shared, 2) ? 40 : 5000) * unit;
    area->bytes += lead - area->lead, area->lead = lead;
    plan->displacement = lead / unit;
    tell(c, "\n  the target is %d of %s, at displacement %ld in units of %d", area->counts[0], area->types[0]->words,
         lead / unit, unit);
    void *memory = plan->flavour == CREATED || plan->flavour == DYNAMIC ? allocate(c, area->bytes) : NULL;
    switch (plan->flavour) {
    case CREATED: OK(MPI_Win_create(memory, area->bytes, unit, MPI_INFO_NULL, c->comm, &plan->window)); break;
    case ALLOCATED: OK(MPI_Win_allocate(area->bytes, unit, MPI_INFO_NULL, c->comm, &memory, &plan->window)); break;
    case SHARED: OK(MPI_Win_allocate_shared(area->bytes, unit, MPI_INFO_NULL, c->comm, &memory, &plan->window)); break;
    case DYNAMIC:
        OK(MPI_Win_create_dynamic(MPI_INFO_NULL, c->comm, &plan->window));
        OK(MPI_Win_attach(plan->window, memory, area->bytes));
        MPI_Aint own, all[MOST_RANKS];
        OK(MPI_Get_address(memory, &own));
        OK(MPI_Allgather(&own, 1, MPI_AINT, all, 1, MPI_AINT, c->comm));
        plan->displacement = MPI_Aint_add(all[plan->target], lead);
    }
    OK(MPI_Win_set_errhandler(plan->window, MPI_ERRORS_RETURN));
    give_memory(c, area, memory);
}

static void draw_plan(Case *c, Plan *plan) {
    static const char *KINDS[] = {"Put", "Get", "Accumulate", "Get_accumulate", "Fetch_and_op", "Compare_and_swap"};
    static const char *EPOCHS[] = {"fences", "post and start", "an exclusive lock", "a shared lock", "a lock on all"};
    static const char *FLAVOURS[] = {"a created", "an allocated", "a dynamic", "a shared"};
    Kind kind = plan->kind = draw(&c->shared, one_in(&c->shared, 2) ? FETCH_AND_OP : COMPARE_AND_SWAP + 1);
    plan->epoch = draw(&c->shared, LENGTH(EPOCHS));
    plan->has_request = kind < FETCH_AND_OP && plan->epoch >= EXCLUSIVE_LOCK && one_in(&c->own, 2);
    do
        plan->operation = kind <= GET || kind == COMPARE_AND_SWAP
                              ? operation_of(kind == GET ? NO_OP : REPLACE)
                              : draw_operation(c, kind == ACCUMULATE ? REPLACE : NO_OP);
    while (plan->operation.code == COMPOSE);
    tell(c, "\n  MPI_%s%s (%s) under %s, on %s window, of", KINDS[kind], plan->has_request ? " with a request" : "",
         plan->operation.name, EPOCHS[plan->epoch], FLAVOURS[plan->flavour]);
    plan->element = kind <= GET ? draw_element(c)
                                : draw_predefined(c, kind == COMPARE_AND_SWAP ? C_INTEGER | LOGICAL | BYTE
                                                                              : plan->operation.groups);
    plan->length = kind >= FETCH_AND_OP ? 1 : draw_length(c, &plan->element, 600 * KIB);
    plan->is_contended = kind == ACCUMULATE && plan->operation.code != REPLACE && one_in(&c->shared, 2);
    int step = draw(&c->shared, c->size);
    plan->target = plan->is_contended ? step : (c->rank + step) % c->size;
    plan->origin = (c->rank + c->size - step) % c->size;
    tell(c, ", %s rank %d", plan->is_contended ? "all on" : "on", plan->target);
    Type plain = plain_type(c, &plan->element);
#define TYPE(random) kind >= FETCH_AND_OP ? plain : draw_type(c, random, &plan->element, plan->length, ANY_ORDER)
    plan->given = area_of(c, "origin buffer", TYPE(&c->own), plan->length);
    plan->fetched = area_of(c, "result buffer", TYPE(&c->own), plan->length);
    add_to_area(c, plan->exposed = new_area(c, "window"), TYPE(&c->shared), plan->length, 0);
}

static void call(Case *c, Plan *plan, const void *compared) {
    MPI_Op op = plan->operation.handle;
    MPI_Win window = plan->window;
    void *given = plan->given->origin, *fetched = plan->fetched->origin;
#define TARGET plan->target, plan->displacement, plan->exposed->counts[0], plan->exposed->handles[0]
#define EITHER(Name, Rname, ...) \
    OK(plan->has_request ? MPI_##Rname(__VA_ARGS__, window, &c->request) : MPI_##Name(__VA_ARGS__, window))
    switch (plan->kind) {
    case PUT: EITHER(Put, Rput, DATA(plan->given), TARGET); break;
    case GET: EITHER(Get, Rget, DATA(plan->fetched), TARGET); break;
    case ACCUMULATE: EITHER(Accumulate, Raccumulate, DATA(plan->given), TARGET, op); break;
    case GET_ACCUMULATE:
        EITHER(Get_accumulate, Rget_accumulate, DATA(plan->given), DATA(plan->fetched), TARGET, op);
        break;
    case FETCH_AND_OP:
        OK(MPI_Fetch_and_op(given, fetched, plan->element.handle, plan->target, plan->displacement, op, window));
        break;
    case COMPARE_AND_SWAP:
        OK(MPI_Compare_and_swap(given, compared, fetched, plan->element.handle, plan->target, plan->displacement,
                                window));
    }
}

static void post_and_start(Case *c, const Plan *plan) {
    MPI_Group all, origins, target;
    OK(MPI_Win_get_group(plan->window, &all));
    int range[1][3] = {{plan->is_contended ? 0 : plan->origin, plan->is_contended ? c->size - 1 : plan->origin, 1}};
    OK(MPI_Group_range_incl(all, !plan->is_contended || c->rank == plan->target, range, &origins));
    OK(MPI_Group_incl(all, 1, &plan->target, &target));
    OK(MPI_Win_post(origins, 0, plan->window));
    OK(MPI_Win_start(target, 0, plan->window));
    if (origins != MPI_GROUP_EMPTY) OK(MPI_Group_free(&origins));
    OK(MPI_Group_free(&target));
    OK(MPI_Group_free(&all));
}

static void open_epoch(Case *c, const Plan *plan) {
    if (plan->epoch == FENCE) return OK(MPI_Win_fence(0, plan->window));
    if (plan->epoch == POST_AND_START) return post_and_start(c, plan);
    OK(MPI_Barrier(c->comm));
    if (plan->epoch == LOCK_ALL) return OK(MPI_Win_lock_all(0, plan->window));
    OK(MPI_Win_lock(plan->epoch == SHARED_LOCK ? MPI_LOCK_SHARED : MPI_LOCK_EXCLUSIVE, plan->target, 0, plan->window));
}

/* Tells whether the origin's buffers are free before the epoch ends. */
static bool complete_early(Case *c, const Plan *plan) {
    if (plan->has_request) return complete_all(c, 1, &c->request, (MPI_Status[1]){0}), true;
    if (plan->epoch < EXCLUSIVE_LOCK || one_in(&c->own, 2)) return false;
    if (one_in(&c->own, 2)) OK((one_in(&c->own, 2) ? MPI_Win_flush : MPI_Win_flush_local)(plan->target, plan->window));
    else OK((one_in(&c->own, 2) ? MPI_Win_flush_all : MPI_Win_flush_local_all)(plan->window));
    return true;
}

static void close_epoch(Case *c, const Plan *plan) {
    if (plan->epoch == FENCE) return OK(MPI_Win_fence(0, plan->window));
    if (plan->epoch == POST_AND_START) {
        OK(MPI_Win_complete(plan->window));
        if (one_in(&c->own, 2)) return OK(MPI_Win_wait(plan->window));
        for (int is_over = 0; !is_over;) OK(MPI_Win_test(plan->window, &is_over));
        return;
    }
    OK(plan->epoch == LOCK_ALL ? MPI_Win_unlock_all(plan->window) : MPI_Win_unlock(plan->target, plan->window));
    OK(MPI_Barrier(c->comm));
}

/* Rank r gives the values of contributor r, and its window starts with those of MOST_RANKS + r. */
static Values values_of(Case *c, const Plan *plan, int contributor) {
    return plan->kind <= GET ? any_values(c, &plan->element, contributor)
                             : operands(c, &plan->element, plan->operation.code, contributor);
}

static void check_origin(Case *c, const Plan *plan) {
    if (plan->kind != PUT && plan->kind != ACCUMULATE)
        take(c, plan->fetched, 0, values_of(c, plan, MOST_RANKS + plan->target));
    expect_blank(c, plan->fetched);
    expect_only(c, plan->given, values_of(c, plan, c->rank));
}

static void check_target(Case *c, const Plan *plan, bool swaps) {
    Values expected = values_of(c, plan, MOST_RANKS + c->rank);
    Code code = swaps ? plan->operation.code : NO_OP;
    if (plan->is_contended && c->rank == plan->target)
        combine(code, fold(c, &plan->element, code, 0, c->size), expected);
    else if (code == REPLACE) expected = values_of(c, plan, plan->origin);
    else if (code != NO_OP && !plan->is_contended) combine(code, values_of(c, plan, plan->origin), expected);
    expect_only(c, plan->exposed, expected);
}

void access_window(Case *c) {
    Plan plan = {.flavour = draw(&c->shared, SHARED + 1)};
    MPI_Comm whole = c->comm, host;
    if (plan.flavour == SHARED) {
        OK(MPI_Comm_split_type(whole, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host));
        use_comm(c, host);
    }
    draw_plan(c, &plan);
    create_window(c, &plan);
    c->rounds = between(&c->shared, 1, 3);
    EACH_ROUND {
        bool swaps = plan.kind != COMPARE_AND_SWAP || one_in(&c->shared, 2);
        unsigned char *compared = values_of(c, &plan, MOST_RANKS + plan.target).packed;
        compared[0] ^= !swaps;
        fill(plan.exposed, 0, values_of(c, &plan, MOST_RANKS + c->rank));
        fill(plan.given, 0, values_of(c, &plan, c->rank));
        open_epoch(c, &plan);
        call(c, &plan, compared);
        bool is_early = complete_early(c, &plan);
        if (is_early) check_origin(c, &plan);
        close_epoch(c, &plan);
        if (!is_early) check_origin(c, &plan);
        check_target(c, &plan, swaps);
    }
    if (plan.flavour == DYNAMIC) OK(MPI_Win_detach(plan.window, plan.exposed->memory));
    OK(MPI_Win_free(&plan.window));
    if (plan.flavour == SHARED) OK(MPI_Comm_free(&host));
    use_comm(c, whole);
}
