/* One case of the model test: its random choices, its communicator, its memory and its description. */
#ifndef CASE_H
#define CASE_H

#include <mpi.h>
#include <setjmp.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define LENGTH(array) ((long)(sizeof(array) / sizeof *(array)))
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))

enum { MOST_RANKS = 64, KIB = 1024, STORY_BYTES = 4096 };

typedef struct {
    uint64_t state;
} Random;

Random random_from(uint64_t first, uint64_t second);
uint64_t random_bits(Random *random);
/* From 0 to `below` - 1. */
long draw(Random *random, long below);
long between(Random *random, long least, long most);
bool one_in(Random *random, long chances);
long draw_divisor(Random *random, long of);
void shuffle(Random *random, int *order, int length);

typedef enum { BLOCKING, NONBLOCKING, PERSISTENT } Form;

typedef struct Case {
    int number, thread;
    uint64_t seed;
    /* All members draw the same from `shared`, so they must draw from it alike. */
    Random shared, own;
    MPI_Comm comm;
    /* `peers` is the size of the group that ranks address. On an intercommunicator, `side` is 0 or 1. */
    int rank, size, peers, side;
    bool is_inter;
    /* Tells apart the communicators of one split. */
    int colour;
    Form form;
    int round, rounds;
    MPI_Request request;
    /* Where to go when a call reports a dead rank or a revocation. Null if that is a fault. */
    jmp_buf *on_failure;
    char *story;
    struct Possession *possessions;
} Case;

/* The story is in a file, so that the script can tell it after a crash or a hang. */
char *open_story(int thread);
void begin_case(Case *c, uint64_t job, int number, MPI_Comm comm);
void use_comm(Case *c, MPI_Comm comm);
void end_case(Case *c);

/* These last until the case ends. The memory is not cleared. */
void *allocate(Case *c, size_t bytes);
MPI_Datatype keep_type(Case *c, MPI_Datatype type);

__attribute__((format(printf, 2, 3))) void tell(Case *c, const char *format, ...);
__attribute__((format(printf, 2, 3), noreturn)) void fail(Case *c, const char *format, ...);
bool is_failure(int code);
void check_code(Case *c, int code, const char *call);

#define OK(call) check_code(c, call, #call)
#define EXPECT(condition) ((condition) ? (void)0 : fail(c, "%s:%d: expected %s", __FILE__, __LINE__, #condition))

/* The kinds of case. */
void move_collectively(Case *c);
void trade_with_neighbours(Case *c);
void reduce_collectively(Case *c);
void reduce_repeatably(Case *c);
void reduce_every_type(Case *c);
void pack_portably(Case *c);
void exchange_messages(Case *c);
void shift_around_ring(Case *c);
void send_partitions(Case *c);
void access_window(Case *c);
void access_file(Case *c);

void survive_deaths(uint64_t job, int rounds);

#endif
