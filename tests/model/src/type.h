/* Random derived datatypes, each beside its model: the list of places of its elements. */
#ifndef TYPE_H
#define TYPE_H

#include "element.h"

/* No two elements overlap, and all lie within the bounds. */
typedef struct {
    const Element *element;
    MPI_Datatype handle;
    long length, *offsets, lb, extent;
    char words[400];
} Type;

typedef enum { ANY_ORDER, RISING } Order;

Type plain_type(Case *c, const Element *element);
/* One whose length divides `elements`. In a RISING type, as for a file's view, offsets rise from a lower bound of 0. */
Type draw_type(Case *c, Random *random, const Element *element, long elements, Order order);
Type resized(Case *c, Type type, long lb, long extent);

/* Where element `nth` of consecutive items lies. */
static inline long offset_of(const Type *type, long nth) {
    return nth / type->length * type->extent + type->offsets[nth % type->length];
}

#endif
