/* What the data is made of: a predefined type, or a record of several. Its values, and the operations on them. */
#ifndef ELEMENT_H
#define ELEMENT_H

#include "case.h"

typedef enum { SIGNED, UNSIGNED, REAL, LONG_DOUBLE } Number;

/* The standard's groups of types, as bits. */
typedef enum {
    NO_GROUP = 0,
    C_INTEGER = 1,
    OTHER_INTEGER = 2,
    FLOATING = 4,
    COMPLEX = 8,
    LOGICAL = 16,
    BYTE = 32,
    PAIR = 64,
    /* What the test's own operation takes. */
    AFFINE = 128,
} Group;

typedef struct {
    Number number;
    int bytes, offset;
} Field;

typedef struct {
    const char *name;
    MPI_Datatype handle;
    unsigned groups;
    int extent, alignment, fields;
    Field field[6];
    /* Of its fields together. */
    int bytes;
    /* What MPI_Get_elements counts. */
    int basics;
} Element;

typedef enum {
    SUM,
    PROD,
    MAXIMUM,
    MINIMUM,
    LAND,
    LOR,
    LXOR,
    BAND,
    BOR,
    BXOR,
    MAXLOC,
    MINLOC,
    COMPOSE,
    REPLACE,
    NO_OP
} Code;

typedef struct {
    const char *name;
    MPI_Op handle;
    Code code;
    unsigned groups;
} Operation;

/* Data repeats after this many elements, so the model's work does not grow with the length. It is a prime. */
enum { PERIOD = 251 };

/* PERIOD elements, each with its fields packed. */
typedef struct {
    const Element *element;
    unsigned char *packed;
    bool are_numbers;
} Values;

enum { PREDEFINED_TYPES = 70 };

Element predefined(int nth);
Element draw_predefined(Case *c, unsigned groups);
/* Now and then a record. */
Element draw_element(Case *c);
/* The length of some data in elements, of at most about `most_bytes`, and often next to a threshold. */
long draw_length(Case *c, const Element *element, long most_bytes);

/* One up to `last`. The handle of COMPOSE is the caller's to make. */
Operation draw_operation(Case *c, Code last);
Operation operation_of(Code code);

/* Any bits. They depend on the case, its round, and the key. */
Values any_values(Case *c, const Element *element, long key);
/* Numbers that the operation combines without rounding, in whatever order. */
Values operands(Case *c, const Element *element, Code code, int contributor);
/* Sets `right` to `left` op `right`. */
void combine(Code code, Values left, Values right);
/* Of the contributors from `first` to before `end`, in that order. */
Values fold(Case *c, const Element *element, Code code, int first, int end);
uint32_t compose(uint32_t left, uint32_t right);
bool is_same_number(Field field, const void *one, const void *other);

#endif
