// external32 and the program's own representations: their bytes, their extents, and views that scale with them.
// ranks: 1 2
#include "files.h"

static MPI_Aint extent_in(MPI_File file, MPI_Datatype type) {
    MPI_Aint extent;
    MPI_File_get_type_extent(file, type, &extent);
    return extent;
}

static int file_holds(MPI_File file, const char *bytes, int len) {
    char found[64];
    MPI_Status status;
    view(file, 0, MPI_BYTE, MPI_BYTE);
    MPI_File_read_at(file, 0, found, sizeof found, MPI_BYTE, &status);
    return count_in(&status, MPI_BYTE) == len && !memcmp(found, bytes, len);
}

/* Distances in items scale, and those in bytes stay. */
static void check_extents(MPI_File file, MPI_Aint each) {
    int lengths[2] = {1, 2}, steps[2] = {1, 5}, sizes[2] = {4, 6}, grid[2] = {1, 2};
    int ways[2] = {MPI_DISTRIBUTE_BLOCK, MPI_DISTRIBUTE_CYCLIC}, blocks[2] = {4, 1};
    MPI_Aint bytes[2] = {0, 41};
    MPI_Datatype types[2] = {MPI_LONG, MPI_LONG}, type, outer;
    CHECK(extent_in(file, MPI_LONG) == each);
    MPI_Type_vector(3, 2, 4, MPI_LONG, &type), CHECK(extent_in(file, type) == 10 * each);
    MPI_Type_contiguous_c(2, type, &outer), CHECK(extent_in(file, outer) == 20 * each);
    MPI_Type_dup(outer, &type), CHECK(extent_in(file, type) == 20 * each);
    MPI_Type_indexed(2, lengths, steps, MPI_LONG, &type), CHECK(extent_in(file, type) == 6 * each);
    MPI_Type_create_indexed_block(2, 2, steps, MPI_LONG, &type), CHECK(extent_in(file, type) == 6 * each);
    MPI_Type_create_subarray(2, sizes, lengths, lengths, MPI_ORDER_C, MPI_LONG, &type);
    CHECK(extent_in(file, type) == 24 * each);
    MPI_Type_create_darray(2, 1, 2, sizes, ways, blocks, grid, MPI_ORDER_FORTRAN, MPI_LONG, &type);
    CHECK(extent_in(file, type) == 24 * each);
    MPI_Type_create_hvector_c(2, 2, 41, MPI_LONG, &type), CHECK(extent_in(file, type) == 41 + 2 * each);
    MPI_Type_create_hindexed(2, lengths, bytes, MPI_LONG, &type), CHECK(extent_in(file, type) == 41 + 2 * each);
    MPI_Type_create_hindexed_block(2, 3, bytes, MPI_LONG, &type), CHECK(extent_in(file, type) == 41 + 3 * each);
    MPI_Type_create_struct(2, lengths, bytes, types, &type), CHECK(extent_in(file, type) == 41 + 2 * each);
    MPI_Type_create_resized(MPI_LONG, 0, 41, &type), CHECK(extent_in(file, type) == 41);
}

static void external32(MPI_File file) {
    long out[2] = {258, -2}, in[3] = {0, 0, 7};
    struct { short value; int index; } pair = {1, 2}, back = {0, 0};
    MPI_Datatype tile;
    MPI_Status status;
    MPI_Type_vector(2, 1, 2, MPI_LONG, &tile);
    MPI_File_set_view(file, 1, MPI_LONG, committed(tile), "external32", MPI_INFO_NULL);
    check_extents(file, 4);
    MPI_File_write_all(file, out, 2, MPI_LONG, IGNORE);
    MPI_File_read_at_all(file, 0, in, 3, MPI_LONG, &status);
    CHECK(count_in(&status, MPI_LONG) == 2 && in[0] == 258 && in[1] == -2 && in[2] == 7);
    CHECK(file_holds(file, "\0\0\0\1\2\0\0\0\0\xff\xff\xff\xfe", 13));

    MPI_File_set_size(file, 0);
    MPI_File_set_view(file, 0, MPI_BYTE, MPI_BYTE, "external32", MPI_INFO_NULL);
    MPI_File_write_all(file, &pair, 1, MPI_SHORT_INT, IGNORE);
    MPI_File_set_size(file, 5);
    MPI_File_read_at(file, 0, &back, 1, MPI_SHORT_INT, &status);
    CHECK(count_in(&status, MPI_BYTE) == 2 && back.value == 1 && back.index == 0);
    CHECK(file_holds(file, "\0\1\0\0\0", 5));
    MPI_File_set_size(file, 0);
}

/* A long takes three bytes, lowest first. */
static int extent_of(MPI_Datatype type, MPI_Aint *extent, void *state) {
    *extent = type == MPI_LONG ? *(int *)state : 1;
    return MPI_SUCCESS;
}

static int narrow(void *items, MPI_Datatype type, int count, void *bytes, MPI_Offset position, void *state) {
    if (type != MPI_LONG) return MPI_ERR_OTHER;
    for (int i = 0; i < count; i++) memcpy((char *)bytes + 3 * i, (long *)items + position + i, 3);
    return *(int *)state == 3 ? MPI_SUCCESS : MPI_ERR_OTHER;
}

static int widen(void *items, MPI_Datatype type, int count, void *bytes, MPI_Offset position, void *state) {
    memset((long *)items + position, 0, count * sizeof(long));
    for (int i = 0; i < count; i++) memcpy((long *)items + position + i, (char *)bytes + 3 * i, 3);
    return type == MPI_LONG && state ? MPI_SUCCESS : MPI_ERR_OTHER;
}

static void own_representation(MPI_File file) {
    enum { COUNT = 800000 };
    static long out[COUNT], in[COUNT];
    static int three = 3;
    CHECK(MPI_Register_datarep("narrow", widen, narrow, extent_of, &three) == MPI_SUCCESS);
    CHECK_FAILS(MPI_ERR_DUP_DATAREP, MPI_Register_datarep("narrow", widen, narrow, extent_of, &three));
    CHECK_FAILS(MPI_ERR_DUP_DATAREP, MPI_Register_datarep("native", widen, narrow, extent_of, &three));
    MPI_Register_datarep_c("plain", NULL, NULL, extent_of, &three);
    for (int i = 0; i < COUNT; i++) out[i] = i;
    MPI_File_set_view(file, 0, MPI_LONG, MPI_LONG, "narrow", MPI_INFO_NULL);
    check_extents(file, 3);
    MPI_File_write_at_all(file, rank * COUNT, out, COUNT, MPI_LONG, IGNORE);
    MPI_File_read_at(file, rank * COUNT, in, COUNT, MPI_LONG, IGNORE);
    CHECK(!memcmp(in, out, sizeof in) && asked(MPI_File_get_size, file) == 3 * COUNT * size);
    MPI_File_set_size(file, 9);
    CHECK(file_holds(file, "\0\0\0\1\0\0\2\0\0", 9));

    MPI_File_set_errhandler(file, MPI_ERRORS_RETURN);
    MPI_File_set_view(file, rank, MPI_CHAR, every(1, size, MPI_CHAR), "narrow", MPI_INFO_NULL);
    CHECK_FAILS(MPI_ERR_CONVERSION, MPI_File_write_all(file, out, 4, rank ? MPI_LONG : MPI_CHAR, IGNORE));
    MPI_File_set_view(file, 0, MPI_CHAR, MPI_CHAR, "plain", MPI_INFO_NULL);
    CHECK_FAILS(MPI_ERR_CONVERSION, MPI_File_write_at(file, 0, out, 1, MPI_LONG, IGNORE));
    MPI_File_write_all(file, "unchanged", 9, MPI_CHAR, IGNORE);
    CHECK(file_holds(file, "unchanged", 9));
}

int main(void) {
    start();
    MPI_File file = open_scratch();
    external32(file);
    own_representation(file);
    MPI_File_close(&file);
    return MPI_Finalize();
}
