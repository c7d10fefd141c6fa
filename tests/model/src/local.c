/* Cases that need no other rank. */
#include "area.h"

/* One operation on every type that allows it, so that no kernel is left to chance. */
void reduce_every_type(Case *c) {
    Operation operation = operation_of(draw(&c->own, COMPOSE));
    tell(c, "\n  MPI_Reduce_local with %s of", operation.name);
    size_t told = strlen(c->story);
    for (int nth = 0; nth < PREDEFINED_TYPES; nth++) {
        Element element = predefined(nth);
        if (!(element.groups & operation.groups)) continue;
        c->story[told] = '\0';
        tell(c, " %s", element.name);
        long length = between(&c->own, 1, PERIOD);
        Area *left = area_of(c, "left operand", plain_type(c, &element), length);
        Area *right = area_of(c, "right operand", plain_type(c, &element), length);
        fill(left, 0, operands(c, &element, operation.code, 0));
        fill(right, 0, operands(c, &element, operation.code, 1));
        OK(MPI_Reduce_local(left->origin, DATA(right), operation.handle));
        expect_only(c, right, fold(c, &element, operation.code, 0, 2));
    }
}

/* The standard gives `long` and `wchar_t` half their bytes. */
static int external_bytes(const Element *element, int field) {
    MPI_Datatype type = element->handle;
    bool is_halved = type == MPI_LONG || type == MPI_UNSIGNED_LONG || type == MPI_WCHAR || type == MPI_LONG_INT;
    return element->field[field].bytes / (is_halved && field == 0 ? 2 : 1);
}

/* Makes the values fit, and gives them in external32: big-endian, with a long double as a binary128. */
static unsigned char *to_external(Case *c, Values values) {
    const Element *element = values.element;
    unsigned char *external = allocate(c, PERIOD * element->bytes), *to = external, *from = values.packed;
    for (int nth = 0; nth < PERIOD * element->fields; nth++) {
        Field field = element->field[nth % element->fields];
        int bytes = external_bytes(element, nth % element->fields);
        memset(from + bytes, field.number == SIGNED && from[bytes - 1] > 127 ? 255 : 0, field.bytes - bytes);
        unsigned char little[16];
        memcpy(little, from, field.bytes);
        if (field.number == LONG_DOUBLE) {
            long double native;
            memcpy(&native, from, sizeof native);
            memcpy(little, &(_Float128){native}, sizeof little);
        }
        while (bytes > 0) *to++ = little[--bytes];
        from += field.bytes;
    }
    return external;
}

void pack_portably(Case *c) {
    tell(c, "\n  MPI_Pack_external and back of");
    Element element = draw_predefined(c, NO_GROUP);
    long length = draw_length(c, &element, 70 * KIB), each = 0;
    for (int field = 0; field < element.fields; field++) each += external_bytes(&element, field);
    Area *out = draw_area(c, "packed buffer", &element, length),
         *in = draw_area(c, "unpacked buffer", &element, length);
    Values values = operands(c, &element, SUM, 0);
    unsigned char *wanted = to_external(c, values), *packed = allocate(c, length * each);
    MPI_Aint bytes, written = 0, read = 0;
    fill(out, 0, values);
    OK(MPI_Pack_external_size("external32", out->counts[0], out->handles[0], &bytes));
    EXPECT(bytes == length * each);
    OK(MPI_Pack_external("external32", DATA(out), packed, bytes, &written));
    for (long nth = 0; nth < length; nth++)
        if (memcmp(packed + nth * each, wanted + nth % PERIOD * each, each) != 0)
            fail(c, "element %ld is packed wrongly", nth);
    OK(MPI_Unpack_external("external32", packed, bytes, &read, DATA(in)));
    EXPECT(written == bytes && read == bytes);
    expect_only(c, in, values);
}
