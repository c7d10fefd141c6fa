// A nonblocking access returns while the file is busy, messages go on meanwhile, and a freed request loses no data.
// ranks: 2
#include <fcntl.h>

#include "files.h"

enum { COUNT = 100000 };
static int out[COUNT], in[COUNT];

/* Rank 1 keeps a lock on the file until it has had some answers from rank 0. */
static void behind_a_lock(int (*start)(MPI_File, MPI_Offset, const void *, int, MPI_Datatype, MPI_Request *), int has_gaps) {
    MPI_File file = open_scratch();
    MPI_Request request;
    MPI_Status status;
    int holder = open("data", O_RDWR), is_done, count;
    view(file, rank * sizeof(int) * (has_gaps ? 1 : COUNT), MPI_INT, has_gaps ? every(1, 2, MPI_INT) : MPI_INT);
    CHECK(rank == 0 || fcntl(holder, F_SETLK, &(struct flock){.l_type = F_WRLCK}) == 0);
    MPI_Barrier(WORLD);
    start(file, 0, out, COUNT, MPI_INT, &request);
    for (int round = 0; round < 300; round++) {
        MPI_Test(&request, &is_done, IGNORE);
        CHECK(!is_done);
        MPI_Barrier(WORLD);
    }
    close(holder);
    MPI_Wait(&request, &status);
    MPI_Get_count(&status, MPI_INT, &count);
    memset(in, 0, sizeof in);
    MPI_File_iread_at(file, 0, in, COUNT, MPI_INT, &request);
    MPI_Wait(&request, IGNORE);
    CHECK(count == COUNT && !memcmp(in, out, sizeof in));
    MPI_File_close(&file);
}

static void freed_requests(void) {
    MPI_File file = open_with(WORLD, "kept", MPI_MODE_CREATE | MPI_MODE_WRONLY, MPI_INFO_NULL);
    for (int nth = 0; nth < 20; nth++) {
        MPI_Request request;
        MPI_File_iwrite_at(file, (2 * nth + rank) * sizeof out, out, COUNT, MPI_INT, &request);
        MPI_Request_free(&request);
    }
    MPI_File_close(&file);
    file = open_with(WORLD, "kept", MPI_MODE_RDONLY | MPI_MODE_DELETE_ON_CLOSE, MPI_INFO_NULL);
    MPI_File_read_at(file, (38 + rank) * sizeof out, memset(in, 0, sizeof in), COUNT, MPI_INT, IGNORE);
    CHECK(!memcmp(in, out, sizeof in));
    MPI_File_close(&file);
}

int main(void) {
    start();
    for (int nth = 0; nth < COUNT; nth++) out[nth] = 2 * nth + rank;
    for (int has_gaps = 0; has_gaps < 2; has_gaps++) {
        behind_a_lock(MPI_File_iwrite_at, has_gaps);
        behind_a_lock(MPI_File_iwrite_at_all, has_gaps);
    }
    freed_requests();
    return MPI_Finalize();
}
