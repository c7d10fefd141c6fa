// Bad arguments and failing disks give the right class, the same on every rank of a collective call.
// ranks: 1 3
#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "files.h"

static int calls, data[4096];
static MPI_File handled;

static void handler(MPI_File *file, int *code, ...) { calls += *code != MPI_SUCCESS, handled = *file; }

static int try_open(const char *name, int mode) {
    MPI_File file;
    int code = MPI_File_open(WORLD, name, mode, MPI_INFO_NULL, &file);
    if (code == MPI_SUCCESS) MPI_File_close(&file);
    CHECK(file == MPI_FILE_NULL);
    return code;
}

static MPI_File returning(const char *name, int mode) {
    MPI_File file = open_with(WORLD, name, mode, MPI_INFO_NULL);
    MPI_File_set_errhandler(file, MPI_ERRORS_RETURN);
    return file;
}

static int try_view(MPI_File file, MPI_Offset disp, MPI_Datatype etype, MPI_Datatype filetype) {
    return MPI_File_set_view(file, disp, etype, filetype, "native", MPI_INFO_NULL);
}

static void opening(void) {
    MPI_File file;
    CHECK_FAILS(MPI_ERR_NO_SUCH_FILE, try_open("missing", MPI_MODE_RDWR));
    CHECK_FAILS(MPI_ERR_NO_SUCH_FILE, MPI_File_delete("missing", MPI_INFO_NULL));
    CHECK(try_open("kept", MPI_MODE_WRONLY | MPI_MODE_CREATE | MPI_MODE_EXCL) == MPI_SUCCESS);
    CHECK_FAILS(MPI_ERR_FILE_EXISTS, try_open("kept", MPI_MODE_WRONLY | MPI_MODE_CREATE | MPI_MODE_EXCL));
    CHECK_FAILS(MPI_ERR_NO_SUCH_FILE, try_open(rank == size - 1 ? "missing" : "kept", MPI_MODE_RDONLY));
    CHECK_FAILS(MPI_ERR_BAD_FILE, try_open(".", MPI_MODE_RDONLY));
    CHECK_FAILS(MPI_ERR_BAD_FILE, try_open("", MPI_MODE_RDONLY));
    int modes[] = {0, MPI_MODE_RDONLY | MPI_MODE_RDWR, MPI_MODE_RDONLY | MPI_MODE_CREATE,
                   MPI_MODE_RDWR | MPI_MODE_SEQUENTIAL, MPI_MODE_RDWR | 1 << 20};
    for (int i = 0; i < 5; i++) CHECK_FAILS(MPI_ERR_AMODE, try_open("kept", rank ? MPI_MODE_RDWR : modes[i]));
    if (size > 1) CHECK_FAILS(MPI_ERR_NOT_SAME, try_open("kept", rank ? MPI_MODE_RDWR : MPI_MODE_RDONLY));
    CHECK_FAILS(MPI_ERR_COMM, MPI_File_open(MPI_COMM_NULL, "kept", MPI_MODE_RDWR, MPI_INFO_NULL, &file));
}

static void modes(void) {
    MPI_File file = returning("kept", MPI_MODE_RDONLY), stale = file;
    CHECK_FAILS(MPI_ERR_READ_ONLY, MPI_File_write_all(file, data, 1, MPI_INT, IGNORE));
    CHECK_FAILS(MPI_ERR_READ_ONLY, MPI_File_set_size(file, 1));
    MPI_File_close(&file);
    CHECK_FAILS(MPI_ERR_FILE, MPI_File_sync(stale));
    CHECK_FAILS(MPI_ERR_FILE, MPI_File_close(&file));
    file = returning("kept", MPI_MODE_WRONLY | MPI_MODE_SEQUENTIAL);
    CHECK_FAILS(MPI_ERR_ACCESS, MPI_File_read_shared(file, data, 1, MPI_INT, IGNORE));
    CHECK_FAILS(MPI_ERR_UNSUPPORTED_OPERATION, MPI_File_write(file, data, 1, MPI_INT, IGNORE));
    CHECK_FAILS(MPI_ERR_UNSUPPORTED_OPERATION, MPI_File_seek(file, 0, MPI_SEEK_SET));
    CHECK_FAILS(MPI_ERR_ARG, try_view(file, 0, MPI_INT, MPI_INT));
    MPI_File_close(&file);
}

static void arguments(void) {
    int is_last = rank == size - 1, backwards[2] = {1, 0};
    MPI_Datatype type;
    MPI_Request request;
    MPI_File file = returning("data", SCRATCH);
    CHECK_FAILS(MPI_ERR_ARG, try_view(file, is_last ? -5 : 0, MPI_INT, MPI_INT));
    CHECK_FAILS(MPI_ERR_ARG, try_view(file, MPI_DISPLACEMENT_CURRENT, MPI_INT, MPI_INT));
    CHECK_FAILS(MPI_ERR_TYPE, try_view(file, 0, MPI_INT, is_last ? MPI_SHORT : MPI_INT));
    MPI_Type_create_indexed_block(2, 1, backwards, MPI_INT, &type);
    CHECK_FAILS(MPI_ERR_TYPE, try_view(file, 0, MPI_INT, type));
    CHECK_FAILS(MPI_ERR_IO, try_view(file, 0, MPI_INT, committed(type)));
    MPI_Type_vector(2, 2, 1, MPI_INT, &type);
    CHECK_FAILS(MPI_ERR_IO, try_view(file, 0, MPI_INT, committed(type)));
    CHECK_FAILS(MPI_ERR_UNSUPPORTED_DATAREP, MPI_File_set_view(file, 0, MPI_INT, MPI_INT, "other", MPI_INFO_NULL));
    view(file, 0, MPI_INT, MPI_INT);
    CHECK_FAILS(MPI_ERR_COUNT, MPI_File_write_all(file, data, is_last ? -1 : 1, MPI_INT, IGNORE));
    CHECK_FAILS(MPI_ERR_TYPE, MPI_File_write_ordered(file, data, 1, is_last ? MPI_DATATYPE_NULL : MPI_INT, IGNORE));
    CHECK_FAILS(MPI_ERR_TYPE, MPI_File_write(file, data, 1, MPI_CHAR, IGNORE));
    CHECK_FAILS(MPI_ERR_BUFFER, MPI_File_iread(file, NULL, 1, MPI_INT, &request));
    CHECK_FAILS(MPI_ERR_ARG, MPI_File_read_at(file, -1, data, 1, MPI_INT, IGNORE));
    CHECK_FAILS(MPI_ERR_ARG, MPI_File_write_at(file, 1LL << 62, data, 1, MPI_INT, IGNORE));
    CHECK_FAILS(MPI_ERR_ARG, MPI_File_seek(file, -9, MPI_SEEK_CUR));
    CHECK_FAILS(MPI_ERR_ARG, MPI_File_seek_shared(file, 0, is_last ? 12345 : MPI_SEEK_SET));
    CHECK_FAILS(MPI_ERR_ARG, MPI_File_preallocate(file, -1));
    if (size > 1) CHECK_FAILS(MPI_ERR_NOT_SAME, MPI_File_set_size(file, rank));
    CHECK(asked(MPI_File_get_size, file) == 0);
    CHECK_FAILS(MPI_ERR_IO, MPI_File_read_all_end(file, data, IGNORE));
    MPI_File_read_all_begin(file, data, 1, MPI_INT);
    CHECK_FAILS(MPI_ERR_IO, MPI_File_read_all_begin(file, data, 1, MPI_INT));
    CHECK_FAILS(MPI_ERR_IO, MPI_File_write_all_end(file, data, IGNORE));
    CHECK(MPI_File_read_all_end(file, data, IGNORE) == MPI_SUCCESS);
    MPI_File_close(&file);
}

static void full_disks(void) {
    MPI_Request request;
    MPI_File file = returning("/dev/full", MPI_MODE_WRONLY);
    CHECK_FAILS(MPI_ERR_NO_SPACE, MPI_File_write_all(file, data, rank == size - 1, MPI_INT, IGNORE));
    MPI_File_iwrite(file, data, 1, MPI_INT, &request);
    CHECK_FAILS(MPI_ERR_NO_SPACE, MPI_Wait(&request, IGNORE));
    MPI_File_close(&file);

    struct rlimit old, small;
    file = returning("data", SCRATCH);
    getrlimit(RLIMIT_FSIZE, &old);
    small = old, small.rlim_cur = 5000;
    setrlimit(RLIMIT_FSIZE, &small);
    CHECK_FAILS(MPI_ERR_NO_SPACE, MPI_File_write(file, data, 4096, MPI_INT, IGNORE));
    CHECK_FAILS(MPI_ERR_NO_SPACE, MPI_File_preallocate(file, 9000));
    MPI_Info info;
    MPI_Info_create(&info);
    set_number(info, "cb_buffer_size", 1000);
    MPI_File_set_view(file, 4 * rank, MPI_INT, every(1, size, MPI_INT), "native", info);
    CHECK_FAILS(MPI_ERR_NO_SPACE, MPI_File_write_all(file, data, 4096, MPI_INT, IGNORE));
    CHECK(MPI_File_write_at_all(file, 0, data, 100, MPI_INT, IGNORE) == MPI_SUCCESS);
    small.rlim_cur = 0;
    setrlimit(RLIMIT_FSIZE, &small);
    MPI_File reader = open_with(WORLD, "kept", MPI_MODE_RDONLY, MPI_INFO_NULL);
    view(reader, 0, MPI_INT, MPI_INT);
    CHECK(asked(MPI_File_get_position_shared, reader) == 0);
    MPI_File_close(&reader);
    setrlimit(RLIMIT_FSIZE, &old);
    MPI_File_close(&file);
}

static void handlers(void) {
    MPI_Errhandler counting, found;
    MPI_File file;
    MPI_File_get_errhandler(MPI_FILE_NULL, &found);
    CHECK(found == MPI_ERRORS_RETURN);
    MPI_File_create_errhandler(handler, &counting);
    MPI_File_set_errhandler(MPI_FILE_NULL, counting);
    try_open("missing", MPI_MODE_RDONLY);
    CHECK(calls == 1 && handled == MPI_FILE_NULL);
    MPI_File_open(WORLD, "kept", MPI_MODE_RDONLY, MPI_INFO_NULL, &file);
    MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_RETURN);
    MPI_File_write(file, data, 1, MPI_INT, IGNORE);
    MPI_File_call_errhandler(file, MPI_ERR_OTHER);
    CHECK(calls == 3 && handled == file);
    MPI_File_close(&file);
}

/* The directory is read-only too, which the shared pointer must not mind. */
static void permissions(void) {
    CHECK(chmod("kept", 0444) == 0 && chmod(".", 0555) == 0);
    MPI_Barrier(WORLD);
    uid_t own = geteuid();
    CHECK(own != 0 || seteuid(65534) == 0);
    CHECK_FAILS(MPI_ERR_ACCESS, try_open("kept", MPI_MODE_WRONLY));
    CHECK_FAILS(MPI_ERR_ACCESS, try_open("new", SCRATCH));
    CHECK_FAILS(MPI_ERR_ACCESS, MPI_File_delete("kept", MPI_INFO_NULL));
    MPI_File file = open_with(WORLD, "kept", MPI_MODE_RDONLY, MPI_INFO_NULL);
    MPI_File_read_ordered(file, data, 1, MPI_CHAR, IGNORE);
    CHECK(asked(MPI_File_get_position_shared, file) == size);
    MPI_File_close(&file);
    CHECK(seteuid(own) == 0 && chmod(".", 0755) == 0);
}

static int open_descriptors(void) {
    int count = 0;
    for (int descriptor = 0; descriptor < 256; descriptor++) count += fcntl(descriptor, F_GETFD) != -1;
    return count;
}

int main(void) {
    start();
    int descriptors = open_descriptors();
    opening();
    modes();
    arguments();
    full_disks();
    handlers();
    permissions();
    CHECK(open_descriptors() == descriptors);
    return MPI_Finalize();
}
