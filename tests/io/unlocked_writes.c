// Writes that take no lock survive the sieved writes of another rank, whether or not that has opened the file apart.
// ranks: 2
#include <fcntl.h>

#include "files.h"

enum { COUNT = 8000, ROUNDS = 20 };

/* Rank 0 writes the even integers one by one, while rank 1 keeps writing all the odd ones. */
static void interleave(MPI_Comm comm) {
    static int all[2 * COUNT];
    MPI_File file = open_with(comm, "data", MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL);
    view(file, rank * sizeof(int), MPI_INT, rank ? every(1, 2, MPI_INT) : MPI_INT);
    for (int round = 1; round <= ROUNDS; round++) {
        MPI_Request end;
        MPI_Barrier(WORLD);
        for (int nth = 0; nth < COUNT / 8 && rank == 0; nth++) MPI_File_write_at(file, 2 * nth, &round, 1, MPI_INT, IGNORE);
        MPI_Ibarrier(WORLD, &end);
        for (int is_over = 0; !is_over; MPI_Test(&end, &is_over, IGNORE))
            if (rank == 1) MPI_File_write_at(file, 0, all, COUNT, MPI_INT, IGNORE);
        MPI_Barrier(WORLD);
        MPI_File_sync(file);
        if (rank == 0) MPI_File_read_at(file, 0, all, 2 * COUNT, MPI_INT, IGNORE);
        for (int nth = 0; nth < COUNT / 8 && rank == 0; nth++) CHECK(all[2 * nth] == round);
    }
    MPI_File_close(&file);
}

static int is_free_of_locks(int descriptor) {
    struct flock lock = {.l_type = F_WRLCK};
    return fcntl(descriptor, F_GETLK, &lock) == 0 && lock.l_type == F_UNLCK;
}

static void a_sync_leaves_no_lock(void) {
    MPI_File file = open_scratch();
    int descriptor = open("data", O_RDWR);
    for (int nth = 0; nth < 100; nth++) MPI_File_write_at(file, nth, "x", 1, MPI_CHAR, IGNORE);
    MPI_File_sync(file);
    CHECK(is_free_of_locks(descriptor));
    close(descriptor);
    MPI_File_close(&file);
}

int main(void) {
    start();
    interleave(MPI_COMM_SELF);
    interleave(WORLD);
    a_sync_leaves_no_lock();
    return MPI_Finalize();
}
