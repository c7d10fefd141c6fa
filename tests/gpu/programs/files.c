// Files are written from a device and read into it, in every representation.
// ranks: 2
#include "device.h"

enum { N = 50000, ROOM = 3 * 4 * N };
static const char *representation;
static MPI_Datatype every_other;

static int invert(const char *from, char *to, int count) {
    for (int at = 0; at < 4 * count; at++) to[at] = ~from[at];
    return MPI_SUCCESS;
}

static int on_read(void *items, MPI_Datatype type, int count, void *bytes, MPI_Offset first, void *state) {
    return invert(bytes, (char *)items + 4 * first, count);
}

static int on_write(void *items, MPI_Datatype type, int count, void *bytes, MPI_Offset first, void *state) {
    return invert((char *)items + 4 * first, bytes, count);
}

static int extent_of(MPI_Datatype type, MPI_Aint *extent, void *state) { return *extent = 4, MPI_SUCCESS; }

static void round_trip(char *out, char *in) {
    MPI_File file;
    MPI_Request request;
    int has_gaps = strcmp(representation, "inverted") != 0;
    MPI_File_open(WORLD, "data", MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE, MPI_INFO_NULL, &file);
    MPI_File_set_errhandler(file, MPI_ERRORS_ARE_FATAL);
    MPI_File_set_view(file, 4 * rank, MPI_INT, every_other, representation, MPI_INFO_NULL);
    MPI_File_write_all(file, out, N, MPI_INT, MPI_STATUS_IGNORE);
    MPI_File_iwrite(file, out, 100, has_gaps ? every_other : MPI_INT, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_File_sync(file), MPI_Barrier(WORLD), MPI_File_sync(file);
    MPI_File_set_view(file, 0, MPI_INT, MPI_INT, representation, MPI_INFO_NULL);
    MPI_File_read_at(file, N + 200, in, 2 * N, MPI_INT, MPI_STATUS_IGNORE);
    MPI_File_read_at_all(file, 7 * rank, in + 8 * N, N / 2, has_gaps ? every_other : MPI_INT, MPI_STATUS_IGNORE);
    MPI_File_close(&file);
}

int main(void) {
    const char *const representations[] = {"native", "external32", "inverted"};
    use_device(0), start();
    MPI_Register_datarep("inverted", on_read, on_write, extent_of, NULL);
    MPI_Type_create_resized(MPI_INT, 0, 8, &every_other);
    MPI_Type_commit(&every_other);
    char *out = memory_of(PLAIN, ROOM), *in = memory_of(POOLED, ROOM);
    for (int nth = 0; nth < 3; nth++) representation = representations[nth], CHECK(acts_as_on_host(round_trip, out, in, ROOM));
    return MPI_Finalize();
}
