/* Packing, natively and as external32, from absolute addresses too. */
// ranks: 1
#include "types.h"

static void native(void) {
    int first = 7, rest[2] = {8, 9}, back[3], position = 0;
    char packed[12];
    MPI_Aint at[2];
    MPI_Datatype scattered;
    MPI_Get_address(&first, &at[0]);
    MPI_Get_address(rest, &at[1]);
    CHECK(MPI_Aint_add(at[0], MPI_Aint_diff(at[1], at[0])) == at[1]);
    MPI_Type_create_hindexed(2, INTS(1, 2), at, MPI_INT, &scattered);
    CHECK_FAILS(MPI_ERR_TYPE, MPI_Pack(MPI_BOTTOM, 1, scattered, packed, 12, &position, WORLD));
    MPI_Type_commit(&scattered);
    CHECK_FAILS(MPI_ERR_TRUNCATE, MPI_Pack(MPI_BOTTOM, 1, scattered, packed, 11, &position, WORLD));
    CHECK_FAILS(MPI_ERR_BUFFER, MPI_Pack(MPI_BOTTOM, 1, scattered, NULL, 12, &position, WORLD));
    CHECK(MPI_Pack(NULL, 0, MPI_INT, NULL, 0, &position, WORLD) == MPI_SUCCESS && position == 0);
    MPI_Pack(MPI_BOTTOM, 1, scattered, packed, 12, &position, WORLD);
    CHECK(position == 12);

    MPI_Count cursor = 0;
    MPI_Unpack_c(packed, 12, &cursor, back, 2, MPI_INT, WORLD);
    CHECK_FAILS(MPI_ERR_TRUNCATE, MPI_Unpack_c(packed, 12, &cursor, back, 2, MPI_INT, WORLD));
    MPI_Unpack_c(packed, 12, &cursor, back + 2, 1, MPI_INT, WORLD);
    CHECK(cursor == 12 && back[0] == 7 && back[1] == 8 && back[2] == 9);
    CHECK_FAILS(MPI_ERR_ARG, MPI_Unpack_c(packed, 11, &cursor, back, 0, MPI_INT, WORLD));
}

static void external(void) {
    enum { ITEMS = 3000 };
    static struct { long value; int index; } items[ITEMS], back[ITEMS];
    static unsigned char packed[1 + 8 * ITEMS];
    MPI_Aint bytes, position = 1;
    for (int i = 0; i < ITEMS; i++) items[i].value = -2 - i, items[i].index = 258 + i;
    MPI_Pack_external_size("external32", ITEMS, MPI_LONG_INT, &bytes);
    MPI_Pack_external("external32", items, ITEMS, MPI_LONG_INT, packed, sizeof packed, &position);
    CHECK(bytes == 8 * ITEMS && position == 1 + bytes && memcmp(packed, "\0\xff\xff\xff\xfe\0\0\1\2", 9) == 0);
    position = 1;
    MPI_Unpack_external("external32", packed, sizeof packed, &position, back, ITEMS, MPI_LONG_INT);
    CHECK(position == 1 + bytes && memcmp(items, back, sizeof items) == 0);
    CHECK_FAILS(MPI_ERR_TRUNCATE,
                MPI_Pack_external("external32", items, 1, MPI_CHAR, packed, sizeof packed, &position));
    CHECK_FAILS(MPI_ERR_UNSUPPORTED_DATAREP, MPI_Pack_external_size("native", 1, MPI_INT, &bytes));
}

int main(void) {
    start();
    return_errors();
    native();
    external();
    return MPI_Finalize();
}
