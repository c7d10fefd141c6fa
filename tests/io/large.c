// Offsets past 4 GiB, terabytes between runs, data longer than any stage, and collective writes that overlap in time.
// ranks: 2
#define _GNU_SOURCE
#include <sys/mman.h>

#include "files.h"

static void far_apart(MPI_File file) {
    const MPI_Offset start = 5LL << 30, gap = 1LL << 38;
    int out[3] = {rank + 1, rank + 11, rank + 21}, in[3] = {0};
    MPI_Datatype tile;
    MPI_Offset byte;
    MPI_Type_create_resized(MPI_INT, 0, gap, &tile);
    view(file, start + 4 * rank, MPI_INT, committed(tile));
    MPI_File_write_all(file, out, 3, MPI_INT, IGNORE);
    CHECK(asked(MPI_File_get_size, file) == start + 2 * gap + 4 * size);
    MPI_File_get_byte_offset(file, 2, &byte);
    CHECK(byte == start + 2 * gap + 4 * rank);
    MPI_File_seek(file, -3, MPI_SEEK_END);
    MPI_File_read_all(file, in, 3, MPI_INT, IGNORE);
    CHECK(!memcmp(in, out, sizeof in));
    MPI_File_set_size(file, 0);
}

/* The kernel takes at most 2 GiB in one call. This device never looks at the data, so it takes no memory. */
static void longer_than_a_system_call(void) {
    MPI_Count count = 5LL << 30, written;
    MPI_Status status;
    void *zeros = mmap(NULL, count, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    MPI_File file = open_with(WORLD, "/dev/null", MPI_MODE_WRONLY, MPI_INFO_NULL);
    MPI_File_write_all_c(file, zeros, count, MPI_BYTE, &status);
    MPI_Get_count_c(&status, MPI_BYTE, &written);
    CHECK(written == count && asked(MPI_File_get_position, file) == count);
    MPI_File_close(&file);
}

static void longer_than_a_stage(MPI_File file, const char *datarep) {
    enum { COUNT = (17 << 20) / sizeof(double) };
    double *data = malloc(2 * COUNT * sizeof(double));
    MPI_Datatype item = every(1, 2, MPI_DOUBLE);
    MPI_Status status;
    for (int i = 0; i < COUNT; i++) data[2 * i] = i * size + rank;
    MPI_File_set_view(file, 800 * rank, MPI_DOUBLE, every(100, 100 * size, MPI_DOUBLE), datarep, MPI_INFO_NULL);
    MPI_File_write_at_all(file, 0, data, COUNT, item, IGNORE);
    MPI_File_read_at(file, 0, data + 1, COUNT, item, &status);
    CHECK(count_in(&status, MPI_DOUBLE) == COUNT);
    for (int i = 0; i < COUNT; i++) CHECK(data[2 * i + 1] == i * size + rank);
    MPI_File_read_at_all_c(file, 0, data, COUNT, MPI_DOUBLE, IGNORE);
    for (int i = 0; i < COUNT; i++) CHECK(data[i] == i * size + rank);
    MPI_File_set_size(file, 0);
    free(data);
}

static void several_at_once(MPI_File file) {
    enum { CALLS = 6, COUNT = 20000 };
    static int out[CALLS * COUNT], in[CALLS * COUNT];
    MPI_Request requests[CALLS];
    for (int i = 0; i < CALLS * COUNT; i++) out[i] = i * size + rank;
    view(file, 4 * rank, MPI_INT, every(1, size, MPI_INT));
    for (int i = 0; i < CALLS; i++) MPI_File_iwrite_all(file, out + i * COUNT, COUNT, MPI_INT, &requests[i]);
    CHECK(asked(MPI_File_get_position, file) == CALLS * COUNT);
    for (int i = 0; i < CALLS; i++) MPI_Wait(&requests[rank ? i : CALLS - 1 - i], IGNORE);
    view(file, 0, MPI_INT, MPI_INT);
    MPI_File_read(file, in, CALLS * COUNT, MPI_INT, IGNORE);
    for (int i = 0; i < CALLS * COUNT; i++) CHECK(in[i] == i);
}

int main(void) {
    start();
    MPI_File file = open_scratch();
    far_apart(file);
    longer_than_a_system_call();
    longer_than_a_stage(file, "native");
    longer_than_a_stage(file, "external32");
    several_at_once(file);
    MPI_File_close(&file);
    return MPI_Finalize();
}
