/* One collective call in whichever form the case has drawn, and ways to complete requests. */
#ifndef FORMS_H
#define FORMS_H

#include "case.h"

extern const char *const FORM_NAMES[];

/* Now and then many, since a library may change its method for a call that is repeated. */
int draw_rounds(Case *c, long bytes);
void draw_form(Case *c, int rounds);
void finish_collective(Case *c);
/* By one of the routines that wait or test. */
void complete_all(Case *c, int count, MPI_Request *requests, MPI_Status *statuses);

#define COLLECTIVE(Name, Iname, ...)                                                                     \
    do {                                                                                                 \
        if (c->form == BLOCKING) OK(MPI_##Name(__VA_ARGS__, c->comm));                                   \
        else if (c->form == NONBLOCKING) OK(MPI_##Iname(__VA_ARGS__, c->comm, &c->request));             \
        else if (c->round == 0) OK(MPI_##Name##_init(__VA_ARGS__, c->comm, MPI_INFO_NULL, &c->request)); \
        finish_collective(c);                                                                            \
    } while (0)

#define EACH_ROUND for (c->round = 0; c->round < c->rounds; c->round++)

/* Members are numbered alike on both sides of an intercommunicator. */
static inline int own_member(const Case *c, int rank) { return c->side * MOST_RANKS + rank; }
static inline int peer_member(const Case *c, int rank) { return (c->side ^ c->is_inter) * MOST_RANKS + rank; }

typedef struct {
    /* What this rank passes, and the root's rank in its own group. */
    int argument, rank;
    /* Whether this rank is the root, and whether it trades data with the root. */
    bool is_me, is_my_partner;
} Root;

Root draw_root(Case *c);

#endif
