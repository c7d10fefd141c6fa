/* Sizes and bounds: padding, resized parts, empty types and sizes beyond an int. */
// ranks: 1
#include "types.h"

static MPI_Datatype type;

static void misaligned_data_is_padded(void) {
    MPI_Aint lb, extent;
    MPI_Type_create_hvector(2, 1, 9, MPI_DOUBLE, &type);
    CHECK(has_bounds(type, 0, 24));
    MPI_Type_create_hindexed(2, INTS(1, 1), AINTS(0, 9), MPI_DOUBLE, &type);
    CHECK(has_bounds(type, 0, 24));
    MPI_Type_create_hindexed_block(2, 1, AINTS(0, 9), MPI_DOUBLE, &type);
    CHECK(has_bounds(type, 0, 24));
    MPI_Type_create_struct(2, INTS(1, 1), AINTS(0, 8), TYPES(MPI_DOUBLE, MPI_CHAR), &type);
    CHECK(has_bounds(type, 0, 16));
    MPI_Type_get_true_extent(type, &lb, &extent);
    CHECK(lb == 0 && extent == 9);
}

static void resized_bounds_last(void) {
    MPI_Datatype odd;
    MPI_Type_create_resized(MPI_INT, -1, 7, &odd);
    MPI_Type_dup(odd, &type);
    CHECK(has_bounds(type, -1, 7));
    MPI_Type_contiguous(3, odd, &type);
    CHECK(has_bounds(type, -1, 21));
    MPI_Type_vector(2, 1, 2, odd, &type);
    CHECK(has_bounds(type, -1, 21));
    MPI_Type_indexed(1, INTS(1), INTS(2), odd, &type);
    CHECK(has_bounds(type, 13, 7));
    MPI_Type_create_struct(2, INTS(1, 1), AINTS(0, 64), TYPES(odd, MPI_DOUBLE), &type);
    CHECK(has_bounds(type, -1, 7));
}

static void empty_types(void) {
    MPI_Datatype empty[6];
    MPI_Type_contiguous(0, MPI_INT, &empty[0]);
    MPI_Type_vector(3, 0, 5, MPI_INT, &empty[1]);
    MPI_Type_indexed(0, NULL, NULL, MPI_INT, &empty[2]);
    MPI_Type_create_hindexed(1, INTS(0), AINTS(40), MPI_INT, &empty[3]);
    MPI_Type_create_indexed_block(1, 0, INTS(9), MPI_INT, &empty[4]);
    MPI_Type_create_struct(0, NULL, NULL, NULL, &empty[5]);
    for (int i = 0; i < 6; i++) CHECK(has_bounds(empty[i], 0, 0) && selects(empty[i], 3, 0, INTS(0)));
}

static void huge_sizes(void) {
    int bytes;
    MPI_Count large, old;
    MPI_Type_contiguous(1 << 30, MPI_DOUBLE, &type);
    MPI_Type_size(type, &bytes);
    MPI_Type_size_c(type, &large);
    MPI_Type_size_x(type, &old);
    CHECK(bytes == MPI_UNDEFINED && large == (MPI_Count)8 << 30 && old == large);
    MPI_Pack_size(1, type, WORLD, &bytes);
    MPI_Pack_size_c(2, type, WORLD, &large);
    CHECK(bytes == MPI_UNDEFINED && large == 2 * old);
}

int main(void) {
    start();
    misaligned_data_is_padded();
    resized_bounds_last();
    empty_types();
    huge_sizes();
    return MPI_Finalize();
}
