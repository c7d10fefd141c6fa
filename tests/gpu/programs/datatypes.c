// Derived types are packed by kernels, or by copies where the driver compiles none, and their gaps stay as they were.
// ranks: 2
#include "device.h"

enum { ROOM = 1 << 20, MIDDLE = ROOM / 2, LISTED = 9000, TYPES = 8 };
static MPI_Datatype types[TYPES], type;
static int counts[TYPES] = {1, 3, 1, 1, 700, 2, 1, 500}, count;

static void make_types(void) {
    static int lengths[LISTED], places[LISTED];
    for (int nth = 0; nth < LISTED; nth++) lengths[nth] = 1 + nth % 3, places[nth] = nth * 7919 % LISTED * 4;
    MPI_Type_vector(20000, 1, 3, MPI_DOUBLE, &types[0]);
    MPI_Type_vector(101, 3, 5, MPI_CHAR, &types[1]);
    MPI_Type_indexed(LISTED, lengths, places, MPI_SHORT, &types[2]);
    MPI_Type_create_subarray(3, (int[]){30, 40, 50}, (int[]){20, 7, 3}, (int[]){2, 3, 4}, MPI_ORDER_C, MPI_INT, &types[3]);
    MPI_Type_create_struct(2, (int[]){1, 2}, (MPI_Aint[]){0, 8}, (MPI_Datatype[]){MPI_INT, MPI_DOUBLE}, &types[4]);
    MPI_Type_vector(2, 9001, 9008, MPI_CHAR, &types[5]);
    MPI_Type_vector(300, 2, -7, MPI_FLOAT, &types[6]);
    MPI_Type_dup(MPI_DOUBLE_INT, &types[7]);
    for (int nth = 0; nth < TYPES; nth++) MPI_Type_commit(&types[nth]);
}

static void exchange(char *out, char *in) {
    MPI_Sendrecv(out + MIDDLE, count, type, !rank, 0, in + MIDDLE, count, type, !rank, 0, WORLD, MPI_STATUS_IGNORE);
}

static void local_copy(char *out, char *in) { MPI_Allgather(out + MIDDLE, count, type, in + MIDDLE, count, type, MPI_COMM_SELF); }

static void packing(char *items, char *packed) {
    int position = 8 * rank + !rank, back = 16;
    MPI_Aint external = MIDDLE, external_back = MIDDLE + 8;
    MPI_Pack(items + MIDDLE, count, type, packed, ROOM, &position, WORLD);
    MPI_Pack_external("external32", items + MIDDLE, count, type, packed, ROOM, &external);
    MPI_Unpack(packed, ROOM, &back, items + MIDDLE, count, type, WORLD);
    MPI_Unpack_external("external32", packed, ROOM, &external_back, items + MIDDLE + 8, count, type);
}

/* One message from the stack, a column of one buffer, part of the other and static memory. */
static void from_many_places(char *first, char *second) {
    static int last;
    int header = rank;
    MPI_Aint places[4];
    void *parts[] = {&header, first, second, &last};
    for (int nth = 0; nth < 4; nth++) MPI_Get_address(parts[nth], &places[nth]);
    MPI_Datatype whole, members[] = {MPI_INT, types[1], MPI_INT, MPI_INT};
    MPI_Type_create_struct(4, (int[]){1, 1, 50000, 1}, places, members, &whole);
    MPI_Type_commit(&whole);
    last = 5 + rank;
    MPI_Sendrecv_replace(MPI_BOTTOM, 1, whole, !rank, 0, !rank, 0, WORLD, MPI_STATUS_IGNORE);
    CHECK(header == !rank && last == 5 + !rank);
    MPI_Type_free(&whole);
}

/* Relative to the first part, and with the device's between two of the host's. */
static void between_heap_and_stack(char *middle, char *packed) {
    int *first = calloc(1, sizeof *first), last = 3;
    MPI_Datatype whole;
    MPI_Type_create_hindexed(3, (int[]){4, 64, 4}, (MPI_Aint[]){0, middle - (char *)first, (char *)&last - (char *)first}, MPI_BYTE, &whole);
    MPI_Type_commit(&whole);
    MPI_Pack(first, 1, whole, packed, 72, &(int){0}, WORLD);
    MPI_Type_free(&whole), free(first);
}

/* A type joins them into one run. */
static void allocations_that_touch(void) {
    enum { TRIES = 16, LEN = 4096 };
    static char packed[2 * LEN];
    char *all[TRIES];
    int pairs = 0;
    for (int nth = 0; nth < TRIES; nth++) put_noise(all[nth] = memory_of(PLAIN, LEN), nth, LEN);
    for (int nth = 0; nth < TRIES * TRIES; nth++) {
        char *low = all[nth / TRIES], *high = all[nth % TRIES];
        if (low + LEN != high) continue;
        MPI_Type_create_hindexed_block(2, LEN, (MPI_Aint[]){WORD(low), WORD(high)}, MPI_BYTE, &type);
        MPI_Type_commit(&type);
        MPI_Sendrecv(MPI_BOTTOM, 1, type, rank, 0, packed, sizeof packed, MPI_BYTE, rank, 0, WORLD, MPI_STATUS_IGNORE);
        CHECK(holds(low, packed, LEN) && holds(high, packed + LEN, LEN));
        put_noise(packed, 99, sizeof packed);
        MPI_Unpack(packed, sizeof packed, &(int){0}, MPI_BOTTOM, 1, type, WORLD);
        CHECK(holds(low, packed, LEN) && holds(high, packed + LEN, LEN));
        MPI_Type_free(&type), pairs++;
    }
    CHECK(pairs > 0);
}

/* These end with their memory. Each takes one copy at each end, or two for an odd length, and no kernel. */
static void few_runs(void) {
    static const int shapes[][3] = {{1, 2, 2}, {1, 7, 7}, {1, 8, 8}, {1, 20001, 20001}, {4096, 8, 200}, {3, 5, 6}, {100, 999, 1000}};
    for (Kind kind = PLAIN; kind < PINNED; kind++) {
        char *out = memory_of(kind, 2 * ROOM), *in = memory_of(kind, 2 * ROOM);
        for (size_t nth = 0; nth < sizeof shapes / sizeof *shapes; nth++) {
            int runs = shapes[nth][0], len = shapes[nth][1], step = shapes[nth][2];
            MPI_Aint place = 2 * ROOM - MIDDLE - (runs - 1) * step - len;
            MPI_Datatype vector;
            MPI_Type_vector(runs, len, step, MPI_BYTE, &vector);
            MPI_Type_create_hindexed_block(1, count = 1, &place, vector, &type);
            MPI_Type_commit(&type);
            long launches = calls_of("cuLaunchKernel"), copies = calls_of("cuMemcpyAsync") + calls_of("cuMemcpy2DAsync_v2");
            CHECK(acts_as_on_host(exchange, out, in, 2 * ROOM));
            CHECK(calls_of("cuLaunchKernel") == launches);
            CHECK(calls_of("cuMemcpyAsync") + calls_of("cuMemcpy2DAsync_v2") - copies <= 4);
            MPI_Type_free(&type), MPI_Type_free(&vector);
        }
    }
}

int main(int argc, char **argv) {
    int has_compiler = argc == 1;
    use_device(0), start(), make_types();
    if (!has_compiler) make_fail("cuModuleLoadData", 221);
    char *first = memory_of(PLAIN, ROOM), *second = memory_of(POOLED, ROOM), *host = memory_of(ON_HOST, ROOM);
    for (int nth = 0; nth < TYPES; nth++) {
        type = types[nth], count = counts[nth];
        long copies = calls_of("cuMemcpyAsync");
        CHECK(acts_as_on_host(exchange, first, second, ROOM));
        CHECK(!has_compiler || calls_of("cuMemcpyAsync") - copies < 12);
        CHECK(acts_as_on_host(exchange, rank ? first : host, second, ROOM));
        CHECK(acts_as_on_host(local_copy, first, rank ? second : host, ROOM));
        CHECK(acts_as_on_host(packing, first, second, ROOM));
        CHECK(acts_as_on_host(packing, rank ? first : host, rank ? host : second, ROOM));
    }
    CHECK(acts_as_on_host(from_many_places, first, rank ? second : host, ROOM));
    CHECK(acts_as_on_host(between_heap_and_stack, first, host, 72));
    allocations_that_touch(), few_runs();
    return MPI_Finalize();
}
