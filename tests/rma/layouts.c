// Puts and gets place their data as MPI_Unpack would, for long, scattered and backward types, and in great numbers.
// ranks: 1 2
#include "windows.h"

enum { INTS = 300000, BLOCKS = 3000, MIDDLE = INTS / 2 };

static int data[2 * INTS], expected[INTS], back[2 * INTS];

/* The origin's type has gaps too. */
static void round_trip(int first, int count, MPI_Datatype type) {
    static int packed[INTS];
    int bytes, position = 0;
    MPI_Datatype spaced;
    MPI_Type_create_resized(MPI_INT, 0, 8, &spaced);
    MPI_Type_commit(&spaced);
    MPI_Type_commit(&type);
    MPI_Type_size(type, &bytes);
    int ints = count * bytes / 4;
    for (int i = 0; i < ints; i++) data[2 * i] = 7 * i + rank + 1, packed[i] = 7 * i + left + 1;
    memset(mine, 0, sizeof expected), memset(expected, 0, sizeof expected), memset(back, 0, sizeof back);
    MPI_Unpack(packed, 4 * ints, &position, expected + first, count, type, WORLD);

    MPI_Win_fence(0, win);
    MPI_Put(data, ints, spaced, right, at(right, 4 * first), count, type, win);
    MPI_Win_fence(0, win);
    MPI_Get(back, ints, spaced, right, at(right, 4 * first), count, type, win);
    MPI_Type_free(&type);
    MPI_Type_free(&spaced);
    MPI_Win_fence(0, win);
    CHECK(memcmp(mine, expected, sizeof expected) == 0 && memcmp(back, data, 8 * ints) == 0);
}

static void derived_types(void) {
    static int lengths[BLOCKS], places[BLOCKS];
    MPI_Datatype type;
    MPI_Type_contiguous(INTS, MPI_INT, &type);
    round_trip(0, 1, type);
    MPI_Type_vector(5000, 3, 7, MPI_INT, &type);
    round_trip(1, 4, type);
    MPI_Type_vector(9000, 2, -5, MPI_INT, &type);
    round_trip(MIDDLE, 1, type);
    for (int i = 0; i < BLOCKS; i++) lengths[i] = i % 5, places[i] = i * 1237 % BLOCKS * 6 - 9000;
    MPI_Type_indexed(BLOCKS, lengths, places, MPI_INT, &type);
    round_trip(MIDDLE, 2, type);
}

static void many_in_one_epoch(void) {
    for (int i = 0; i < 30000; i++) data[i] = i + rank;
    MPI_Win_fence(0, win);
    for (int i = 0; i < 30000; i++) MPI_Put(&data[i], 1, MPI_INT, right, at(right, 4 * i), 1, MPI_INT, win);
    MPI_Win_fence(0, win);
    for (int i = 0; i < 30000; i++) CHECK(((int *)mine)[i] == i + left);
}

int main(void) {
    start();
    on_every_flavor(derived_types, 4 * INTS);
    on_every_flavor(many_in_one_epoch, 4 * INTS);
    return MPI_Finalize();
}
