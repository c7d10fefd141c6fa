// A limit that is lowered or raised amid a run of writes holds at once, and kills only for the program's own writes.
// ranks: 1
#include <fcntl.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "files.h"

enum { LIMIT = 6000 };

static void limit_to(rlim_t bytes) {
    struct rlimit limit;
    getrlimit(RLIMIT_FSIZE, &limit);
    limit.rlim_cur = bytes;
    CHECK(setrlimit(RLIMIT_FSIZE, &limit) == 0);
}

int main(void) {
    start();
    signal(SIGXFSZ, SIG_DFL);
    MPI_File file = open_scratch();
    MPI_File_set_errhandler(file, MPI_ERRORS_RETURN);
    int data[2] = {1, 2}, ending;
    limit_to(2 * LIMIT);
    for (int nth = 0; nth < 20; nth++) CHECK(MPI_File_write_at(file, LIMIT, data, 2, MPI_INT, IGNORE) == MPI_SUCCESS);
    limit_to(LIMIT);
    CHECK_FAILS(MPI_ERR_NO_SPACE, MPI_File_write_at(file, LIMIT, data, 2, MPI_INT, IGNORE));
    CHECK_FAILS(MPI_ERR_NO_SPACE, MPI_File_write_at(file, LIMIT - 4, data, 2, MPI_INT, IGNORE));
    limit_to(4 * LIMIT);
    CHECK(MPI_File_write_at(file, 3 * LIMIT, data, 2, MPI_INT, IGNORE) == MPI_SUCCESS);
    if (fork() == 0) {
        setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
        _exit(pwrite(open("data", O_WRONLY), data, 1, 4 * LIMIT) < 0);
    }
    CHECK(wait(&ending) > 0 && WIFSIGNALED(ending) && WTERMSIG(ending) == SIGXFSZ);
    MPI_File_close(&file);
    return MPI_Finalize();
}
