/* One job of the model test. Usage: model SEED FIRST LAST THREADS [KIND], or model SEED deaths ROUNDS. See ../run. */
#include "case.h"

#include <pthread.h>

typedef struct {
    const char *name;
    void (*run)(Case *);
    int weight;
    bool spans_groups;
} Kind;

static const Kind KINDS[] = {
    {"reductions", reduce_collectively, 30, true},
    {"movement", move_collectively, 22, true},
    {"windows", access_window, 17, false},
    {"messages", exchange_messages, 11, false},
    {"files", access_file, 7, false},
    {"neighbours", trade_with_neighbours, 4, false},
    {"rings", shift_around_ring, 4, false},
    {"partitions", send_partitions, 3, false},
    {"bits", reduce_repeatably, 2, false},
    {"kernels", reduce_every_type, 2, false},
    {"external32", pack_portably, 2, false},
};

/* If it is set, the cases of other kinds are skipped. */
static const char *only_kind;

typedef struct {
    uint64_t job;
    int first, last, number;
    MPI_Comm comm;
    pthread_t id;
} Thread;

static const Kind *draw_kind(Case *c) {
    int total = 0;
    for (int nth = 0; nth < LENGTH(KINDS); nth++) total += KINDS[nth].weight;
    const Kind *kind = KINDS;
    for (int lot = draw(&c->shared, total); lot >= kind->weight; kind++) lot -= kind->weight;
    return kind;
}

/* Splits the ranks in two, in a random order, and may join the parts as an intercommunicator. */
static MPI_Comm draw_part(Case *c, bool may_join) {
    int order[MOST_RANKS], cut = draw(&c->shared, c->size), place = 0;
    for (int rank = 0; rank < c->size; rank++) order[rank] = rank;
    if (one_in(&c->shared, 2)) shuffle(&c->shared, order, c->size);
    while (order[place] != c->rank) place++;
    c->colour = place >= cut;
    MPI_Comm part, joined;
    OK(MPI_Comm_split(c->comm, c->colour, place, &part));
    if (!may_join || cut == 0 || one_in(&c->shared, 2)) return part;
    c->side = c->colour;
    OK(MPI_Intercomm_create(part, 0, c->comm, order[c->side ? 0 : cut], 0, &joined));
    OK(MPI_Comm_free(&part));
    return joined;
}

static void run_case(Case *c) {
    const Kind *kind = draw_kind(c);
    if (only_kind && strcmp(only_kind, kind->name) != 0) return;
    MPI_Comm part = one_in(&c->shared, 3) ? draw_part(c, kind->spans_groups) : MPI_COMM_NULL;
    if (part != MPI_COMM_NULL) use_comm(c, part);
    tell(c, "\n  it is rank %d of %d in %s", c->rank, c->size,
         part == MPI_COMM_NULL ? "the whole job" : "a part of the job");
    if (c->is_inter) tell(c, ", with a remote group of %d", c->peers);
    kind->run(c);
    if (part != MPI_COMM_NULL) OK(MPI_Comm_free(&part));
}

static void *run_cases(void *argument) {
    const Thread *thread = argument;
    Case c = {.thread = thread->number, .story = open_story(thread->number)};
    for (int number = thread->first; number <= thread->last; number++) {
        begin_case(&c, thread->job, number, thread->comm);
        run_case(&c);
        end_case(&c);
    }
    c.story[0] = '\0';
    return NULL;
}

static void run_threads(Thread first, int count) {
    Thread threads[count];
    for (int nth = 0; nth < count; nth++) {
        threads[nth] = first;
        threads[nth].number = nth;
        if (nth > 0) MPI_Comm_dup(first.comm, &threads[nth].comm);
    }
    for (int nth = 1; nth < count; nth++)
        if (pthread_create(&threads[nth].id, NULL, run_cases, &threads[nth]) != 0) MPI_Abort(first.comm, 2);
    run_cases(&threads[0]);
    for (int nth = 1; nth < count; nth++) {
        pthread_join(threads[nth].id, NULL);
        MPI_Comm_free(&threads[nth].comm);
    }
}

int main(int argc, char **argv) {
    bool has_deaths = argc == 4 && strcmp(argv[2], "deaths") == 0;
    if (argc < 5 && !has_deaths)
        return fprintf(stderr, "usage: model SEED FIRST LAST THREADS [KIND] | SEED deaths ROUNDS\n"), 2;
    int threads = has_deaths ? 1 : atoi(argv[4]), provided;
    only_kind = argc > 5 ? argv[5] : NULL;
    uint64_t job = strtoull(argv[1], NULL, 10);
    MPI_Init_thread(NULL, NULL, threads > 1 ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE, &provided);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0);
    if (has_deaths) survive_deaths(job, atoi(argv[3]));
    else
        run_threads((Thread){.job = job, .first = atoi(argv[2]), .last = atoi(argv[3]), .comm = MPI_COMM_WORLD},
                    threads);
    if (MPI_Finalize() != MPI_SUCCESS) return 1;
    return puts("finished") < 0;
}
