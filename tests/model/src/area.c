/* Lays out, fills and checks areas. */
#include "area.h"

enum { BLANK = 0xa5, GUARD = 64 };

Area *new_area(Case *c, const char *role) {
    Area *area = allocate(c, sizeof *area);
    *area = (Area){.role = role, .bytes = 2 * GUARD, .lead = GUARD};
    return area;
}

void add_to_area(Case *c, Area *area, Type type, long elements, long place) {
    int block = area->blocks++;
    area->types[block] = memcpy(allocate(c, sizeof type), &type, sizeof type);
    area->handles[block] = type.handle;
    area->counts[block] = elements / type.length;
    area->places[block] = place;
    area->displacements[block] = place / type.extent;
    long start = place + type.lb, end = start + area->counts[block] * type.extent;
    long tail = MAX(area->bytes - area->lead, end + GUARD);
    area->lead = MAX(area->lead, GUARD - start);
    area->bytes = area->lead + tail;
}

void give_memory(Case *c, Area *area, void *memory) {
    int shift = draw(&c->own, 4) * area->types[0]->element->alignment;
    area->memory = memory ? memory : (char *)allocate(c, shift + area->bytes) + shift;
    area->origin = area->memory + area->lead;
    memset(area->memory, BLANK, area->bytes);
}

static void tell_first_block(Case *c, const Area *area) {
    tell(c, "\n  the %s is %d of %s", area->role, area->counts[0], area->types[0]->words);
    if (area->blocks > 1) tell(c, ", and %d more blocks", area->blocks - 1);
}

Area *area_of(Case *c, const char *role, Type type, long elements) {
    Area *area = new_area(c, role);
    add_to_area(c, area, type, elements, 0);
    give_memory(c, area, NULL);
    tell_first_block(c, area);
    return area;
}

Area *draw_area(Case *c, const char *role, const Element *element, long elements) {
    return area_of(c, role, draw_type(c, &c->own, element, elements, ANY_ORDER), elements);
}

static long common_divisor(long a, long b) { return b == 0 ? a : common_divisor(b, a % b); }

Area *draw_blocks(Case *c, const char *role, const Element *element, int blocks, const long *elements,
                  Arrangement how) {
    Type *types = allocate(c, blocks * sizeof *types);
    long unit = 0, places[MOST_RANKS], end = 0;
    int order[MOST_RANKS];
    for (int block = 0; block < blocks; block++) order[block] = block, unit = common_divisor(unit, elements[block]);
    for (int block = 0; block < blocks; block++)
        types[block] = how == SCATTERED_WITH_OWN_TYPES ? draw_type(c, &c->own, element, elements[block], ANY_ORDER)
                       : block == 0                    ? draw_type(c, &c->own, element, unit, ANY_ORDER)
                                                       : types[0];
    if (how != ADJOINING && one_in(&c->own, 2)) shuffle(&c->own, order, blocks);
    bool has_gaps = how != ADJOINING && one_in(&c->own, 2);
    for (int nth = 0; nth < blocks; nth++) {
        const Type *type = &types[order[nth]];
        if (has_gaps && one_in(&c->own, 2)) end += type->extent;
        places[order[nth]] = how == SCATTERED_WITH_OWN_TYPES ? end - type->lb : end;
        end += elements[order[nth]] / type->length * type->extent;
    }
    Area *area = new_area(c, role);
    for (int block = 0; block < blocks; block++) add_to_area(c, area, types[block], elements[block], places[block]);
    give_memory(c, area, NULL);
    tell_first_block(c, area);
    return area;
}

long elements_in(const Area *area, int block) { return area->counts[block] * area->types[block]->length; }

typedef enum { FILL, TAKE, DISCARD } Action;

static void report(Case *c, const Area *area, int block, long nth, Field field, const unsigned char *found,
                   const unsigned char *wanted) {
    char texts[2][33];
    for (int at = 0; at < field.bytes; at++) {
        sprintf(texts[0] + 2 * at, "%02x", found[at]);
        sprintf(texts[1] + 2 * at, "%02x", wanted[at]);
    }
    fail(c, "element %ld of %ld in block %d of the %s has, from its byte %d, the bytes %s and not %s (%02x is blank)",
         nth, elements_in(area, block), block, area->role, field.offset, texts[0], texts[1], BLANK);
}

static inline void visit(Case *c, Area *area, int block, Action action, Values values, long first, long elements) {
    const Type *type = area->types[block];
    const Element *element = type->element;
    unsigned char *item = area->origin + area->places[block];
    for (long nth = 0, in_item = 0; nth < elements; nth++) {
        long packed = (first + nth) % PERIOD * element->bytes;
        for (int at = 0; at < element->fields; packed += element->field[at++].bytes) {
            Field field = element->field[at];
            unsigned char *found = item + type->offsets[in_item] + field.offset;
            bool differs = false;
            for (int byte = 0; action == TAKE && byte < field.bytes; byte++)
                differs |= found[byte] != values.packed[packed + byte];
            if (differs && !(values.are_numbers && is_same_number(field, found, values.packed + packed)))
                report(c, area, block, nth, field, found, values.packed + packed);
            for (int byte = 0; byte < field.bytes; byte++)
                found[byte] = action == FILL ? values.packed[packed + byte] : BLANK;
        }
        if (++in_item == type->length) in_item = 0, item += type->extent;
    }
}

void fill(Area *area, int block, Values values) { visit(NULL, area, block, FILL, values, 0, elements_in(area, block)); }

void discard(Area *area, int block) { visit(NULL, area, block, DISCARD, (Values){0}, 0, elements_in(area, block)); }

void take_some(Case *c, Area *area, int block, Values values, long first, long elements) {
    visit(c, area, block, TAKE, values, first, elements);
}

void take(Case *c, Area *area, int block, Values values) {
    take_some(c, area, block, values, 0, elements_in(area, block));
}

void expect_blank(Case *c, const Area *area) {
    if (area->memory[0] == BLANK && memcmp(area->memory, area->memory + 1, area->bytes - 1) == 0) return;
    long at = 0;
    while (area->memory[at] == BLANK) at++;
    fail(c, "byte %ld of the %s was written, and is no part of the data", at - area->lead, area->role);
}

void expect_only(Case *c, Area *area, Values values) {
    take(c, area, 0, values);
    expect_blank(c, area);
}
