/* The model of the reduction operations: one element at a time, in the widest type. */
#include "element.h"

#include <math.h>

typedef __int128 Wide;

enum { INTEGER = C_INTEGER | OTHER_INTEGER };

Operation operation_of(Code code) {
#define ROW(code, handle, groups) [code] = {#handle, handle, code, groups}
    return (Operation[]){
        ROW(SUM, MPI_SUM, INTEGER | FLOATING | COMPLEX),
        ROW(PROD, MPI_PROD, INTEGER | FLOATING | COMPLEX),
        ROW(MAXIMUM, MPI_MAX, INTEGER | FLOATING),
        ROW(MINIMUM, MPI_MIN, INTEGER | FLOATING),
        ROW(LAND, MPI_LAND, C_INTEGER | LOGICAL),
        ROW(LOR, MPI_LOR, C_INTEGER | LOGICAL),
        ROW(LXOR, MPI_LXOR, C_INTEGER | LOGICAL),
        ROW(BAND, MPI_BAND, INTEGER | BYTE),
        ROW(BOR, MPI_BOR, INTEGER | BYTE),
        ROW(BXOR, MPI_BXOR, INTEGER | BYTE),
        ROW(MAXLOC, MPI_MAXLOC, PAIR),
        ROW(MINLOC, MPI_MINLOC, PAIR),
        [COMPOSE] = {"a user's operation that does not commute", MPI_OP_NULL, COMPOSE, AFFINE},
        ROW(REPLACE, MPI_REPLACE, ~0u),
        ROW(NO_OP, MPI_NO_OP, ~0u),
    }[code];
}

Operation draw_operation(Case *c, Code last) {
    static const Code FAVOURED[] = {SUM, MAXLOC, MINLOC, COMPOSE};
    return operation_of(one_in(&c->shared, 3) ? FAVOURED[draw(&c->shared, LENGTH(FAVOURED))]
                                              : draw(&c->shared, last + 1));
}

/* Every real number in this test is a whole one, so the model holds all numbers as integers. */
static bool load(Field field, const void *from, Wide *number) {
#define LOAD(type)                          \
    {                                       \
        type value;                         \
        memcpy(&value, from, sizeof value); \
        real = value;                       \
    }
    long double real;
    if (field.number == SIGNED || field.number == UNSIGNED) {
        *number = field.number == SIGNED && ((const signed char *)from)[field.bytes - 1] < 0 ? -1 : 0;
        memcpy(number, from, field.bytes);
        return true;
    }
    if (field.number == LONG_DOUBLE) LOAD(long double)
    else if (field.bytes == 2) LOAD(_Float16)
    else if (field.bytes == 4) LOAD(float)
    else if (field.bytes == 8) LOAD(double)
    else LOAD(_Float128)
    *number = fabsl(real) < 1e9 ? (long)real : 0;
    return (long)*number == real;
}

static void store(Field field, void *to, Wide number) {
#define STORE(type)                       \
    {                                     \
        type value = (long)number;        \
        memcpy(to, &value, sizeof value); \
    }
    if (field.number == SIGNED || field.number == UNSIGNED) memcpy(to, &number, field.bytes);
    else if (field.number == LONG_DOUBLE) STORE(long double)
    else if (field.bytes == 2) STORE(_Float16)
    else if (field.bytes == 4) STORE(float)
    else if (field.bytes == 8) STORE(double)
    else STORE(_Float128)
}

/* Zero has two signs, and a long double has bytes that mean nothing. */
bool is_same_number(Field field, const void *one, const void *other) {
    Wide first, second;
    return load(field, one, &first) && load(field, other, &second) && first == second;
}

static Random random_for(Case *c, long key) { return random_from(random_from(c->seed, c->round).state, key); }

Values any_values(Case *c, const Element *element, long key) {
    Random random = random_for(c, key);
    uint64_t *words = allocate(c, PERIOD * element->bytes + 8);
    for (int at = 0; at * 8 < PERIOD * element->bytes; at++) words[at] = random_bits(&random);
    return (Values){element, (unsigned char *)words, false};
}

/* Most operands are neutral where few others would settle the result, so that every contributor counts. */
static void draw_operand(Random *random, const Element *element, Code code, int contributor, int ranks, Wide parts[2]) {
    Wide bits = (Wide)((unsigned __int128)random_bits(random) << 64 | random_bits(random));
    bool is_rare = one_in(random, ranks + 1), is_real = element->groups & (FLOATING | COMPLEX);
    Wide truth = element->groups & LOGICAL ? 1 : bits | 2;
    parts[1] = 0;
    if (element->groups & PAIR) {
        parts[0] = between(random, -2, 2);
        parts[1] = draw(random, 1000);
    } else if (code == LAND || code == LOR || code == LXOR || element->groups & LOGICAL) {
        parts[0] = (code == LXOR ? one_in(random, 2) : is_rare == (code == LOR)) ? truth : 0;
    } else if (code == BAND || code == BOR) {
        parts[0] = is_rare ? bits : code == BAND ? -1 : 0;
    } else if (!is_real) {
        parts[0] = code == PROD || code == COMPOSE ? bits | 1 : bits;
    } else if (code == PROD) {
        bool is_imaginary = element->groups & COMPLEX && one_in(random, 2);
        parts[!is_imaginary] = 0;
        parts[is_imaginary] = (one_in(random, 2) ? 1 : -1) * (contributor % 8 == 0 ? between(random, 1, 3) : 1);
    } else {
        parts[0] = between(random, -30, 30);
        parts[1] = between(random, -30, 30);
    }
}

static void store_parts(const Element *element, unsigned char *to, const Wide parts[2]) {
    for (int at = 0; at < element->fields; to += element->field[at++].bytes) store(element->field[at], to, parts[at]);
}

static void load_parts(const Element *element, const unsigned char *from, Wide parts[2]) {
    parts[0] = parts[1] = 0;
    for (int at = 0; at < element->fields; from += element->field[at++].bytes)
        load(element->field[at], from, &parts[at]);
}

Values operands(Case *c, const Element *element, Code code, int contributor) {
    Random random = random_for(c, contributor);
    Values values = {element, allocate(c, PERIOD * element->bytes), true};
    for (int at = 0; at < PERIOD; at++) {
        Wide parts[2];
        draw_operand(&random, element, code, contributor, MAX(c->size, c->peers), parts);
        store_parts(element, values.packed + at * element->bytes, parts);
    }
    return values;
}

/* A word is the map from x to low * x + high, on 16 bits. */
uint32_t compose(uint32_t left, uint32_t right) {
    uint32_t factor = right & 0xffff;
    return (left * factor & 0xffff) | ((left >> 16) * factor + (right >> 16)) << 16;
}

static void apply(Code code, const Wide left[2], Wide right[2]) {
    /* Unsigned, so that integers wrap. */
    unsigned __int128 a = left[0], b = left[1], x = right[0], y = right[1];
    bool is_greater = left[0] > right[0], is_less = left[0] < right[0];
    switch (code) {
    case SUM: right[0] = a + x, right[1] = b + y; break;
    case PROD: right[0] = a * x - b * y, right[1] = a * y + b * x; break;
    case MAXIMUM: right[0] = is_greater ? a : x; break;
    case MINIMUM: right[0] = is_less ? a : x; break;
    case LAND: right[0] = a && x; break;
    case LOR: right[0] = a || x; break;
    case LXOR: right[0] = !a != !x; break;
    case BAND: right[0] = a & x; break;
    case BOR: right[0] = a | x; break;
    case BXOR: right[0] = a ^ x; break;
    case MAXLOC:
    case MINLOC:
        if (a == x ? left[1] < right[1] : is_greater == (code == MAXLOC)) right[0] = a, right[1] = b;
        break;
    case COMPOSE: right[0] = compose(a, x); break;
    case REPLACE: right[0] = a, right[1] = b; break;
    case NO_OP: break;
    }
}

void combine(Code code, Values left, Values right) {
    const Element *element = left.element;
    for (int at = 0; at < PERIOD * element->bytes; at += element->bytes) {
        Wide ours[2], theirs[2];
        load_parts(element, left.packed + at, ours);
        load_parts(element, right.packed + at, theirs);
        apply(code, ours, theirs);
        store_parts(element, right.packed + at, theirs);
    }
}

Values fold(Case *c, const Element *element, Code code, int first, int end) {
    Values result = operands(c, element, code, end - 1);
    for (int contributor = end - 2; contributor >= first; contributor--)
        combine(code, operands(c, element, code, contributor), result);
    return result;
}
