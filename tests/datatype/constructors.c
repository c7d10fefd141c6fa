/* Both forms of each constructor select the right data, and report it back when decoded. */
// ranks: 1
#include "types.h"

static MPI_Datatype type;

#define LIST(...) \
    (int)(sizeof((MPI_Count[]){0, __VA_ARGS__}) / sizeof(MPI_Count) - 1), (MPI_Count[]){0, __VA_ARGS__} + 1
#define NONE 0, NULL

static void decodes(int combiner, int ints, const MPI_Count *i, int aints, const MPI_Count *a, int larges,
                    const MPI_Count *c) {
    MPI_Count n[4], large[16];
    MPI_Aint addresses[16];
    MPI_Datatype parts[2];
    int found, integers[16], m[3];
    MPI_Type_get_envelope_c(type, &n[0], &n[1], &n[2], &n[3], &found);
    CHECK(found == combiner && n[0] == ints && n[1] == aints && n[2] == larges);
    CHECK(n[3] == (combiner == MPI_COMBINER_STRUCT ? 2 : 1));
    CHECK(MPI_Type_get_contents_c(type, 16, 16, 16, 2, integers, addresses, large, parts) == MPI_SUCCESS);
    for (int k = 0; k < ints; k++) CHECK(integers[k] == i[k]);
    for (int k = 0; k < aints; k++) CHECK(addresses[k] == a[k]);
    for (int k = 0; k < larges; k++) CHECK(large[k] == c[k]);
    CHECK(parts[0] == MPI_INT);

    int outcome = larges ? MPI_ERR_TYPE : MPI_SUCCESS;
    CHECK(MPI_Type_get_envelope(type, &m[0], &m[1], &m[2], &found) == outcome);
    CHECK(larges || (m[0] == n[0] && m[1] == n[1] && m[2] == n[3]));
    CHECK(MPI_Type_get_contents(type, ints, aints, (int)n[3], integers, addresses, parts) == outcome);
}

static void strided(void) {
    MPI_Type_contiguous(2, MPI_INT, &type);
    decodes(MPI_COMBINER_CONTIGUOUS, LIST(2), NONE, NONE);
    CHECK(selects(type, 2, 4, INTS(0, 1, 2, 3)));
    MPI_Type_contiguous_c(5000000000, MPI_INT, &type);
    decodes(MPI_COMBINER_CONTIGUOUS, NONE, NONE, LIST(5000000000));

    MPI_Type_vector(2, 1, 3, MPI_INT, &type);
    decodes(MPI_COMBINER_VECTOR, LIST(2, 1, 3), NONE, NONE);
    CHECK(selects(type, 2, 4, INTS(0, 3, 4, 7)));
    MPI_Type_vector_c(2, 1, -3, MPI_INT, &type);
    decodes(MPI_COMBINER_VECTOR, NONE, NONE, LIST(2, 1, -3));
    CHECK(has_bounds(type, -12, 16));

    MPI_Type_create_hvector(2, 1, 8, MPI_INT, &type);
    decodes(MPI_COMBINER_HVECTOR, LIST(2, 1), LIST(8), NONE);
    MPI_Type_create_hvector_c(2, 1, 8, MPI_INT, &type);
    decodes(MPI_COMBINER_HVECTOR, NONE, NONE, LIST(2, 1, 8));
    CHECK(selects(type, 1, 2, INTS(0, 2)));

    MPI_Type_create_resized(MPI_INT, -4, 12, &type);
    decodes(MPI_COMBINER_RESIZED, NONE, LIST(-4, 12), NONE);
    MPI_Type_create_resized_c(MPI_INT, -4, 12, &type);
    decodes(MPI_COMBINER_RESIZED, NONE, NONE, LIST(-4, 12));
    CHECK(selects(type, 3, 3, INTS(0, 3, 6)));

    MPI_Type_dup(MPI_INT, &type);
    decodes(MPI_COMBINER_DUP, NONE, NONE, NONE);
}

static void indexed(void) {
    MPI_Type_indexed(2, INTS(2, 1), INTS(5, 0), MPI_INT, &type);
    decodes(MPI_COMBINER_INDEXED, LIST(2, 2, 1, 5, 0), NONE, NONE);
    MPI_Type_indexed_c(2, COUNTS(2, 1), COUNTS(5, 0), MPI_INT, &type);
    decodes(MPI_COMBINER_INDEXED, NONE, NONE, LIST(2, 2, 1, 5, 0));
    CHECK(selects(type, 1, 3, INTS(5, 6, 0)));

    MPI_Type_create_hindexed(2, INTS(2, 1), AINTS(20, 0), MPI_INT, &type);
    decodes(MPI_COMBINER_HINDEXED, LIST(2, 2, 1), LIST(20, 0), NONE);
    MPI_Type_create_hindexed_c(2, COUNTS(2, 1), COUNTS(20, 0), MPI_INT, &type);
    decodes(MPI_COMBINER_HINDEXED, NONE, NONE, LIST(2, 2, 1, 20, 0));
    CHECK(selects(type, 1, 3, INTS(5, 6, 0)));

    MPI_Type_create_indexed_block(2, 1, INTS(5, 3), MPI_INT, &type);
    decodes(MPI_COMBINER_INDEXED_BLOCK, LIST(2, 1, 5, 3), NONE, NONE);
    MPI_Type_create_indexed_block_c(2, 1, COUNTS(5, 3), MPI_INT, &type);
    decodes(MPI_COMBINER_INDEXED_BLOCK, NONE, NONE, LIST(2, 1, 5, 3));
    CHECK(selects(type, 2, 4, INTS(5, 3, 8, 6)));

    MPI_Type_create_hindexed_block(2, 1, AINTS(20, 12), MPI_INT, &type);
    decodes(MPI_COMBINER_HINDEXED_BLOCK, LIST(2, 1), LIST(20, 12), NONE);
    MPI_Type_create_hindexed_block_c(2, 1, COUNTS(20, 12), MPI_INT, &type);
    decodes(MPI_COMBINER_HINDEXED_BLOCK, NONE, NONE, LIST(2, 1, 20, 12));
    CHECK(selects(type, 1, 2, INTS(5, 3)));

    MPI_Type_create_struct(2, INTS(2, 1), AINTS(16, 0), TYPES(MPI_INT, MPI_2INT), &type);
    decodes(MPI_COMBINER_STRUCT, LIST(2, 2, 1), LIST(16, 0), NONE);
    MPI_Type_create_struct_c(2, COUNTS(2, 1), COUNTS(16, 0), TYPES(MPI_INT, MPI_2INT), &type);
    decodes(MPI_COMBINER_STRUCT, NONE, NONE, LIST(2, 2, 1, 16, 0));
    CHECK(selects(type, 1, 4, INTS(4, 5, 0, 1)));
}

static void arrays(void) {
    MPI_Type_create_subarray(2, INTS(3, 4), INTS(2, 1), INTS(1, 2), MPI_ORDER_C, MPI_INT, &type);
    decodes(MPI_COMBINER_SUBARRAY, LIST(2, 3, 4, 2, 1, 1, 2, MPI_ORDER_C), NONE, NONE);
    CHECK(selects(type, 2, 4, INTS(6, 10, 18, 22)));
    MPI_Type_create_subarray_c(2, COUNTS(3, 4), COUNTS(2, 1), COUNTS(1, 2), MPI_ORDER_FORTRAN, MPI_INT, &type);
    decodes(MPI_COMBINER_SUBARRAY, LIST(2, MPI_ORDER_FORTRAN), NONE, LIST(3, 4, 2, 1, 1, 2));
    CHECK(selects(type, 1, 2, INTS(7, 8)));

    int how[] = {MPI_DISTRIBUTE_BLOCK, MPI_DISTRIBUTE_CYCLIC}, dargs[] = {MPI_DISTRIBUTE_DFLT_DARG, 1};
    MPI_Type_create_darray(4, 3, 2, INTS(2, 5), how, dargs, INTS(2, 2), MPI_ORDER_C, MPI_INT, &type);
    decodes(MPI_COMBINER_DARRAY, LIST(4, 3, 2, 2, 5, how[0], how[1], dargs[0], 1, 2, 2, MPI_ORDER_C), NONE, NONE);
    MPI_Type_create_darray_c(4, 3, 2, COUNTS(2, 5), how, dargs, INTS(2, 2), MPI_ORDER_C, MPI_INT, &type);
    decodes(MPI_COMBINER_DARRAY, LIST(4, 3, 2, how[0], how[1], dargs[0], 1, 2, 2, MPI_ORDER_C), NONE, LIST(2, 5));
    CHECK(selects(type, 1, 2, INTS(6, 8)));
}

static void refusals(void) {
    int n;
    MPI_Datatype named = MPI_INT, stale;
    CHECK_FAILS(MPI_ERR_COUNT, MPI_Type_contiguous(-1, MPI_INT, &type));
    CHECK_FAILS(MPI_ERR_ARG, MPI_Type_contiguous(1, MPI_INT, NULL));
    CHECK_FAILS(MPI_ERR_ARG, MPI_Type_contiguous_c((MPI_Count)1 << 62, MPI_INT, &type));
    CHECK_FAILS(MPI_ERR_ARG, MPI_Type_vector_c(2, 1, (MPI_Count)1 << 62, MPI_INT, &type));
    CHECK_FAILS(MPI_ERR_ARG, MPI_Type_indexed(1, INTS(-1), INTS(0), MPI_INT, &type));
    CHECK_FAILS(MPI_ERR_ARG, MPI_Type_indexed(1, NULL, INTS(0), MPI_INT, &type));
    CHECK_FAILS(MPI_ERR_TYPE, MPI_Type_create_struct(1, INTS(1), AINTS(0), TYPES(MPI_DATATYPE_NULL), &type));
    CHECK_FAILS(MPI_ERR_ARG, MPI_Type_create_subarray(1, INTS(3), INTS(2), INTS(2), MPI_ORDER_C, MPI_INT, &type));
    CHECK_FAILS(MPI_ERR_ARG, MPI_Type_create_subarray(1, INTS(3), INTS(2), INTS(0), 777, MPI_INT, &type));
    CHECK_FAILS(MPI_ERR_TYPE, MPI_Type_free(&named));
    CHECK_FAILS(MPI_ERR_TYPE, MPI_Type_get_contents(MPI_INT, 0, 0, 0, NULL, NULL, NULL));
    MPI_Type_contiguous(1, MPI_INT, &type);
    CHECK_FAILS(MPI_ERR_ARG, MPI_Type_get_contents(type, 0, 0, 1, &n, NULL, &named));
    CHECK_FAILS(MPI_ERR_TYPE, MPI_Send(&n, 1, type, 0, 0, MPI_COMM_SELF));
    CHECK_FAILS(MPI_ERR_TYPE, MPI_Send(&n, 1, MPI_DATATYPE_NULL, 0, 0, MPI_COMM_SELF));
    CHECK(MPI_Sendrecv(NULL, 0, MPI_DATATYPE_NULL, 0, 0, NULL, 0, MPI_DATATYPE_NULL, 0, 0, MPI_COMM_SELF,
                       MPI_STATUS_IGNORE) == MPI_SUCCESS);
    stale = type;
    MPI_Type_free(&type);
    CHECK_FAILS(MPI_ERR_TYPE, MPI_Type_size(stale, &n));
    CHECK_FAILS(MPI_ERR_TYPE, MPI_Send(NULL, 0, stale, 0, 0, MPI_COMM_SELF));
}

int main(void) {
    start();
    return_errors();
    strided();
    indexed();
    arrays();
    refusals();
    return MPI_Finalize();
}
