/* The life of a case, and how it reports a fault. */
#include "case.h"

#include <fcntl.h>
#include <mpi-ext.h>
#include <stdarg.h>
#include <sys/mman.h>
#include <unistd.h>

struct Possession {
    struct Possession *next;
    MPI_Datatype type;
    _Alignas(16) char memory[];
};

static int world_rank(void) {
    int rank;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    return rank;
}

char *open_story(int thread) {
    char name[32];
    sprintf(name, "story.%d.%d", world_rank(), thread);
    int file = open(name, O_RDWR | O_CREAT | O_TRUNC, 0600);
    char *story = mmap(NULL, STORY_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (story == MAP_FAILED || ftruncate(file, STORY_BYTES) != 0) perror(name), MPI_Abort(MPI_COMM_WORLD, 2);
    close(file);
    return story;
}

void begin_case(Case *c, uint64_t job, int number, MPI_Comm comm) {
    uint64_t seed = random_from(job, (uint64_t)c->thread << 32 | number).state;
    *c = (Case){.number = number, .thread = c->thread, .story = c->story, .seed = seed, .request = MPI_REQUEST_NULL};
    c->shared = random_from(seed, 0);
    c->own = random_from(seed, 1 + world_rank());
    memset(c->story, 0, STORY_BYTES);
    tell(c, "case %d, as thread %d of rank %d saw it:", number, c->thread, world_rank());
    use_comm(c, comm);
}

void use_comm(Case *c, MPI_Comm comm) {
    int is_inter;
    c->comm = comm;
    OK(MPI_Comm_rank(comm, &c->rank));
    OK(MPI_Comm_size(comm, &c->size));
    OK(MPI_Comm_test_inter(comm, &is_inter));
    c->is_inter = is_inter;
    OK(is_inter ? MPI_Comm_remote_size(comm, &c->peers) : MPI_Comm_size(comm, &c->peers));
}

void end_case(Case *c) {
    if (c->request != MPI_REQUEST_NULL) OK(MPI_Request_free(&c->request));
    for (struct Possession *next; c->possessions; c->possessions = next) {
        next = c->possessions->next;
        if (c->possessions->type != MPI_DATATYPE_NULL) OK(MPI_Type_free(&c->possessions->type));
        free(c->possessions);
    }
}

void *allocate(Case *c, size_t bytes) {
    struct Possession *possession = malloc(sizeof *possession + bytes);
    EXPECT(possession);
    *possession = (struct Possession){.next = c->possessions, .type = MPI_DATATYPE_NULL};
    c->possessions = possession;
    return possession->memory;
}

MPI_Datatype keep_type(Case *c, MPI_Datatype type) {
    OK(MPI_Type_commit(&type));
    allocate(c, 0);
    return c->possessions->type = type;
}

void tell(Case *c, const char *format, ...) {
    size_t told = strlen(c->story);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(c->story + told, STORY_BYTES - told, format, arguments);
    va_end(arguments);
}

void fail(Case *c, const char *format, ...) {
    char fault[STORY_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(fault, sizeof fault, format, arguments);
    va_end(arguments);
    fprintf(stderr, "WRONG in %s\n  but in round %d, %s\n", c->story, c->round + 1, fault);
    MPI_Abort(MPI_COMM_WORLD, 1);
    abort();
}

bool is_failure(int code) {
    int class;
    MPI_Error_class(code, &class);
    return class == MPIX_ERR_PROC_FAILED || class == MPIX_ERR_REVOKED;
}

void check_code(Case *c, int code, const char *call) {
    char text[MPI_MAX_ERROR_STRING];
    int length;
    if (code == MPI_SUCCESS) return;
    if (c->on_failure && is_failure(code)) longjmp(*c->on_failure, 1);
    MPI_Error_string(code, text, &length);
    fail(c, "%s gave \"%s\"", call, text);
}
