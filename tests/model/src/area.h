/* A buffer that holds some blocks of typed data. Every other byte of it is blank, and must stay so. */
#ifndef AREA_H
#define AREA_H

#include "type.h"

typedef struct {
    const char *role;
    int blocks;
    /* By block, as the collectives take them. `displacements` count items, and `places` bytes. */
    const Type *types[MOST_RANKS];
    MPI_Datatype handles[MOST_RANKS];
    int counts[MOST_RANKS], displacements[MOST_RANKS], places[MOST_RANKS];
    /* `origin` is the address that MPI is given, `lead` bytes into the memory. */
    long bytes, lead;
    unsigned char *memory, *origin;
} Area;

typedef enum { ADJOINING, SCATTERED, SCATTERED_WITH_OWN_TYPES } Arrangement;

/* The arguments for an area's first block. */
#define DATA(area) (area)->origin, (area)->counts[0], (area)->handles[0]

Area *new_area(Case *c, const char *role);
void add_to_area(Case *c, Area *area, Type type, long elements, long place);
/* Makes it blank. With null, it allocates the memory. */
void give_memory(Case *c, Area *area, void *memory);

Area *area_of(Case *c, const char *role, Type type, long elements);
/* One block, of a type that this rank draws for itself. */
Area *draw_area(Case *c, const char *role, const Element *element, long elements);
Area *draw_blocks(Case *c, const char *role, const Element *element, int blocks, const long *elements, Arrangement);

long elements_in(const Area *area, int block);
void fill(Area *area, int block, Values values);
/* Checks that the block starts with so many of the values, from `first` on, and makes those blank again. */
void take_some(Case *c, Area *area, int block, Values values, long first, long elements);
void take(Case *c, Area *area, int block, Values values);
void expect_blank(Case *c, const Area *area);
/* For an area of one block: `take`, then `expect_blank`. */
void expect_only(Case *c, Area *area, Values values);
/* For data that the standard leaves undefined. */
void discard(Area *area, int block);

#endif
