// Every way past `ulimit -f` is an error and no signal, while the program's own writes still get theirs.
// ranks: 1 3
#include <fcntl.h>
#include <signal.h>
#include <sys/resource.h>

#include "files.h"

enum { LIMIT = 6000, COUNT = 4096 };
static int data[COUNT];
static volatile sig_atomic_t signals;

static void count_signal(int number) { signals++; }

static void limit_to(rlim_t bytes) {
    struct rlimit limit;
    getrlimit(RLIMIT_FSIZE, &limit);
    limit.rlim_cur = bytes;
    CHECK(setrlimit(RLIMIT_FSIZE, &limit) == 0);
}

static void every_write_fails(MPI_File file, int count, MPI_Datatype type) {
    MPI_Request request;
    CHECK_FAILS(MPI_ERR_NO_SPACE, MPI_File_write(file, data, count, type, IGNORE));
    CHECK_FAILS(MPI_ERR_NO_SPACE, MPI_File_write_at(file, 0, data, count, type, IGNORE));
    CHECK_FAILS(MPI_ERR_NO_SPACE, MPI_File_write_at_all(file, 0, data, count, type, IGNORE));
    CHECK_FAILS(MPI_ERR_NO_SPACE, MPI_File_write_at_all_begin(file, 0, data, count, type));
    CHECK_FAILS(MPI_ERR_NO_SPACE, MPI_File_write_shared(file, data, count, type, IGNORE));
    CHECK_FAILS(MPI_ERR_NO_SPACE, MPI_File_write_ordered(file, data, count, type, IGNORE));
    MPI_File_iwrite_at(file, 0, data, count, type, &request);
    CHECK_FAILS(MPI_ERR_NO_SPACE, MPI_Wait(&request, IGNORE));
    MPI_File_iwrite_at_all(file, 0, data, count, type, &request);
    CHECK_FAILS(MPI_ERR_NO_SPACE, MPI_Wait(&request, IGNORE));
}

int main(void) {
    start();
    signal(SIGXFSZ, count_signal);
    MPI_File file = open_scratch();
    MPI_File_set_errhandler(file, MPI_ERRORS_RETURN);
    CHECK(MPI_File_set_size(file, 3 * LIMIT) == MPI_SUCCESS);
    for (int nth = 0; nth < 20; nth++) CHECK(MPI_File_write_at(file, LIMIT, data, 1, MPI_INT, IGNORE) == MPI_SUCCESS);
    MPI_Barrier(WORLD);
    limit_to(LIMIT);
    for (int nth = 0; nth < 2; nth++) CHECK_FAILS(MPI_ERR_NO_SPACE, MPI_File_write_at(file, LIMIT, data, 1, MPI_INT, IGNORE));
    CHECK(MPI_File_set_size(file, 2 * LIMIT) == MPI_SUCCESS && MPI_File_set_size(file, 0) == MPI_SUCCESS);
    CHECK_FAILS(MPI_ERR_NO_SPACE, MPI_File_set_size(file, LIMIT + 1));
    CHECK_FAILS(MPI_ERR_NO_SPACE, MPI_File_preallocate(file, LIMIT + 1));
    CHECK(MPI_File_preallocate(file, LIMIT) == MPI_SUCCESS && MPI_File_set_size(file, LIMIT) == MPI_SUCCESS);
    CHECK(MPI_File_write_at(file, LIMIT - 4, data, 1, MPI_INT, IGNORE) == MPI_SUCCESS);
    CHECK(MPI_File_write_at(file, 2 * LIMIT, data, 0, MPI_INT, IGNORE) == MPI_SUCCESS);
    CHECK_FAILS(MPI_ERR_NO_SPACE, MPI_File_write_at(file, LIMIT - 3, data, 1, MPI_INT, IGNORE));

    MPI_Datatype filetypes[] = {MPI_INT, every(1, size + 1, MPI_INT), every(1, 5000, MPI_INT)};
    for (int nth = 0; nth < 6; nth++) {
        const char *datarep = nth < 3 ? "native" : "external32";
        MPI_File_set_view(file, 4 * rank, MPI_INT, filetypes[nth % 3], datarep, MPI_INFO_NULL);
        every_write_fails(file, COUNT, MPI_INT);
        every_write_fails(file, COUNT / 2, every(1, 2, MPI_INT));
    }

    MPI_File device = open_with(WORLD, "/dev/null", MPI_MODE_WRONLY, MPI_INFO_NULL);
    MPI_File_write(device, data, COUNT, MPI_INT, IGNORE);
    MPI_File_close(&device);

    view(file, 0, MPI_INT, MPI_INT);
    limit_to(0);
    // On one host the pointer is in memory.
    CHECK(MPI_File_seek_shared(file, 1, MPI_SEEK_SET) == MPI_SUCCESS);
    int own = open("data", O_WRONLY);
    CHECK(signals == 0 && write(own, data, 1) == -1 && signals == 1);
    MPI_File_close(&file);
    return MPI_Finalize();
}
