/* The table of predefined types, and the choice of an element and a length. */
#include "element.h"

#include <stddef.h>
#include <wchar.h>

#define SINGLE(groups, number, bytes) groups, bytes, bytes, 1, {{number, bytes, 0}}, bytes, 1
#define DOUBLE(groups, first, first_bytes, second, second_bytes)                                                       \
    groups, 2 * MAX(first_bytes, second_bytes), MAX(first_bytes, second_bytes), 2,                                     \
        {{first, first_bytes, 0}, {second, second_bytes, MAX(first_bytes, second_bytes)}}, first_bytes + second_bytes, \
        groups == PAIR ? 2 : 1
#define ONE(handle, ...) {#handle, handle, SINGLE(__VA_ARGS__)}
#define TWO(handle, ...) {#handle, handle, DOUBLE(__VA_ARGS__)}
#define INTEGER(handle, type) {#handle, handle, SINGLE(C_INTEGER, (type) - 1 > 0 ? UNSIGNED : SIGNED, sizeof(type))}
#define COMPLEX_OF(handle, number, bytes) {#handle, handle, DOUBLE(COMPLEX, number, bytes, number, bytes)}

Element predefined(int nth) {
    const Element all[] = {
        ONE(MPI_BYTE, BYTE, UNSIGNED, 1),
        ONE(MPI_PACKED, NO_GROUP, UNSIGNED, 1),
        ONE(MPI_CHAR, NO_GROUP, UNSIGNED, 1),
        ONE(MPI_CHARACTER, NO_GROUP, UNSIGNED, 1),
        ONE(MPI_WCHAR, NO_GROUP, UNSIGNED, sizeof(wchar_t)),

        INTEGER(MPI_SIGNED_CHAR, signed char),
        INTEGER(MPI_UNSIGNED_CHAR, unsigned char),
        INTEGER(MPI_SHORT, short),
        INTEGER(MPI_UNSIGNED_SHORT, unsigned short),
        INTEGER(MPI_INT, int),
        INTEGER(MPI_LONG, long),
        INTEGER(MPI_UNSIGNED_LONG, unsigned long),
        INTEGER(MPI_LONG_LONG, long long),
        INTEGER(MPI_UNSIGNED_LONG_LONG, unsigned long long),
        INTEGER(MPI_INT8_T, int8_t),
        INTEGER(MPI_INT16_T, int16_t),
        INTEGER(MPI_INT32_T, int32_t),
        INTEGER(MPI_INT64_T, int64_t),
        INTEGER(MPI_UINT8_T, uint8_t),
        INTEGER(MPI_UINT16_T, uint16_t),
        INTEGER(MPI_UINT32_T, uint32_t),
        INTEGER(MPI_UINT64_T, uint64_t),
        ONE(MPI_UNSIGNED, C_INTEGER | AFFINE, UNSIGNED, 4),

        ONE(MPI_AINT, OTHER_INTEGER, SIGNED, 8),
        ONE(MPI_COUNT, OTHER_INTEGER, SIGNED, 8),
        ONE(MPI_OFFSET, OTHER_INTEGER, SIGNED, 8),
        ONE(MPI_INTEGER, OTHER_INTEGER, SIGNED, 4),
        ONE(MPI_INTEGER1, OTHER_INTEGER, SIGNED, 1),
        ONE(MPI_INTEGER2, OTHER_INTEGER, SIGNED, 2),
        ONE(MPI_INTEGER4, OTHER_INTEGER, SIGNED, 4),
        ONE(MPI_INTEGER8, OTHER_INTEGER, SIGNED, 8),
        ONE(MPI_INTEGER16, OTHER_INTEGER, SIGNED, 16),

        ONE(MPI_FLOAT, FLOATING, REAL, 4),
        ONE(MPI_DOUBLE, FLOATING, REAL, 8),
        ONE(MPI_LONG_DOUBLE, FLOATING, LONG_DOUBLE, 16),
        ONE(MPI_REAL, FLOATING, REAL, 4),
        ONE(MPI_DOUBLE_PRECISION, FLOATING, REAL, 8),
        ONE(MPI_REAL2, FLOATING, REAL, 2),
        ONE(MPI_REAL4, FLOATING, REAL, 4),
        ONE(MPI_REAL8, FLOATING, REAL, 8),
        ONE(MPI_REAL16, FLOATING, REAL, 16),

        COMPLEX_OF(MPI_C_FLOAT_COMPLEX, REAL, 4),
        COMPLEX_OF(MPI_C_DOUBLE_COMPLEX, REAL, 8),
        COMPLEX_OF(MPI_C_LONG_DOUBLE_COMPLEX, LONG_DOUBLE, 16),
        COMPLEX_OF(MPI_CXX_FLOAT_COMPLEX, REAL, 4),
        COMPLEX_OF(MPI_CXX_DOUBLE_COMPLEX, REAL, 8),
        COMPLEX_OF(MPI_CXX_LONG_DOUBLE_COMPLEX, LONG_DOUBLE, 16),
        COMPLEX_OF(MPI_COMPLEX, REAL, 4),
        COMPLEX_OF(MPI_DOUBLE_COMPLEX, REAL, 8),
        COMPLEX_OF(MPI_COMPLEX4, REAL, 2),
        COMPLEX_OF(MPI_COMPLEX8, REAL, 4),
        COMPLEX_OF(MPI_COMPLEX16, REAL, 8),
        COMPLEX_OF(MPI_COMPLEX32, REAL, 16),

        ONE(MPI_C_BOOL, LOGICAL, UNSIGNED, 1),
        ONE(MPI_CXX_BOOL, LOGICAL, UNSIGNED, 1),
        ONE(MPI_LOGICAL, LOGICAL, SIGNED, 4),
        ONE(MPI_LOGICAL1, LOGICAL, SIGNED, 1),
        ONE(MPI_LOGICAL2, LOGICAL, SIGNED, 2),
        ONE(MPI_LOGICAL4, LOGICAL, SIGNED, 4),
        ONE(MPI_LOGICAL8, LOGICAL, SIGNED, 8),
        ONE(MPI_LOGICAL16, LOGICAL, SIGNED, 16),

        TWO(MPI_SHORT_INT, PAIR, SIGNED, 2, SIGNED, 4),
        TWO(MPI_2INT, PAIR, SIGNED, 4, SIGNED, 4),
        TWO(MPI_LONG_INT, PAIR, SIGNED, 8, SIGNED, 4),
        TWO(MPI_FLOAT_INT, PAIR, REAL, 4, SIGNED, 4),
        TWO(MPI_DOUBLE_INT, PAIR, REAL, 8, SIGNED, 4),
        TWO(MPI_LONG_DOUBLE_INT, PAIR, LONG_DOUBLE, 16, SIGNED, 4),
        TWO(MPI_2REAL, PAIR, REAL, 4, REAL, 4),
        TWO(MPI_2DOUBLE_PRECISION, PAIR, REAL, 8, REAL, 8),
        TWO(MPI_2INTEGER, PAIR, SIGNED, 4, SIGNED, 4),
    };
    _Static_assert(LENGTH(all) == PREDEFINED_TYPES, "the count is right");
    return all[nth];
}

Element draw_predefined(Case *c, unsigned groups) {
    for (;;) {
        Element element = predefined(draw(&c->shared, PREDEFINED_TYPES));
        /* Those with padding come more often: they have gaps, and no piece is a whole number of them. */
        if (element.bytes == element.extent && !one_in(&c->shared, 3)) continue;
        if (groups == NO_GROUP || element.groups & groups) return tell(c, " %s", element.name), element;
    }
}

static int rounded_up(int bytes, int alignment) { return (bytes + alignment - 1) / alignment * alignment; }

/* Laid out as a C struct. */
static Element draw_record(Case *c) {
    Element record = {.name = "record", .alignment = 1};
    int members = between(&c->shared, 2, 3), lengths[] = {1, 1, 1};
    MPI_Aint offsets[3];
    MPI_Datatype types[3];
    tell(c, " records of");
    for (int at = 0; at < members; at++) {
        Element member = draw_predefined(c, ~0u);
        offsets[at] = rounded_up(record.extent, member.alignment);
        types[at] = member.handle;
        for (int nth = 0; nth < member.fields; nth++) {
            record.field[record.fields] = member.field[nth];
            record.field[record.fields++].offset += offsets[at];
        }
        record.extent = offsets[at] + member.extent;
        record.alignment = MAX(record.alignment, member.alignment);
        record.bytes += member.bytes;
        record.basics += member.basics;
    }
    record.extent = rounded_up(record.extent, record.alignment);
    OK(MPI_Type_create_struct(members, lengths, offsets, types, &record.handle));
    record.handle = keep_type(c, record.handle);
    return record;
}

Element draw_element(Case *c) { return one_in(&c->shared, 6) ? draw_record(c) : draw_predefined(c, NO_GROUP); }

/* The library's thresholds and pieces are powers of two, or these. Some count for all ranks together, or for each. */
static long draw_threshold(Case *c) {
    static const long ODD[] = {88, 96, 208, 248, 3 * KIB, 12 * KIB, 16 * KIB - 64, 768 * KIB};
    long bytes = one_in(&c->shared, 4) ? ODD[draw(&c->shared, LENGTH(ODD))] : 1L << between(&c->shared, 3, 21);
    long ranks = MAX(c->size, c->peers), scale = draw(&c->shared, 6);
    return scale == 0 ? bytes * ranks : scale == 1 ? bytes / ranks : bytes;
}

long draw_length(Case *c, const Element *element, long most_bytes) {
    Random *random = &c->shared;
    if (one_in(random, 8)) return draw(random, 4);
    long bytes;
    do bytes = draw_threshold(c);
    while (bytes > most_bytes);
    long length = bytes / element->bytes;
    if (one_in(random, 3)) return between(random, length, MAX(length, MIN(2 * length, most_bytes / element->bytes)));
    return between(random, MAX(length - 1, 0), length + 2);
}
