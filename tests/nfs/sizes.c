// Whatever depends on the size of a file sees what another host did to it, though this host has just measured it.
// ranks: 3
#include "hosts.h"

enum { LEN = 3 * 4096 };
static char letters[LEN], back[2 * LEN];

/* Each host has seen the file empty, and then `writer` has filled it. */
static MPI_File filled_by(int writer) {
    MPI_File file = open_scratch();
    CHECK(asked(MPI_File_get_size, file) == 0);
    MPI_Barrier(WORLD);
    if (rank == writer) MPI_File_write_at(file, 0, letters, LEN, MPI_CHAR, IGNORE);
    settle(file);
    return file;
}

static void measuring(MPI_File file) { CHECK(asked(MPI_File_get_size, file) == LEN); }

static void seeking(MPI_File file) {
    MPI_File_seek(file, -1, MPI_SEEK_END);
    CHECK(asked(MPI_File_get_position, file) == LEN - 1);
}

static void seeking_together(MPI_File file) {
    MPI_File_seek_shared(file, -2, MPI_SEEK_END);
    CHECK(asked(MPI_File_get_position_shared, file) == LEN - 2);
}

static void reading_together(MPI_File file) {
    MPI_Status status;
    view(file, rank, MPI_CHAR, every(1, size, MPI_CHAR));
    MPI_File_read_all(file, back, LEN, MPI_CHAR, &status);
    CHECK(count_in(&status, MPI_CHAR) == LEN / size);
    for (int i = 0; i < LEN / size; i++) CHECK(back[i] == letters[i * size + rank]);
}

/* To the size that the file had when rank 0 last looked. */
static void emptying(MPI_File file) {
    MPI_Status status;
    MPI_File_set_size(file, 0);
    CHECK(asked(MPI_File_get_size, file) == 0);
    MPI_File_read_at(file, 0, back, LEN, MPI_CHAR, &status);
    CHECK(count_in(&status, MPI_CHAR) == 0);
}

static void preallocating(MPI_File file) {
    MPI_File_preallocate(file, 2 * LEN);
    CHECK(asked(MPI_File_get_size, file) == 2 * LEN);
    MPI_File_read_at(file, 0, back, LEN, MPI_CHAR, IGNORE);
    CHECK(!memcmp(back, letters, LEN));
}

static void appending(MPI_File file) {
    MPI_File again = open_with(WORLD, "data", MPI_MODE_WRONLY | MPI_MODE_APPEND, MPI_INFO_NULL);
    CHECK(asked(MPI_File_get_position, again) == LEN);
    MPI_File_write_ordered(again, "123" + rank, 1, MPI_CHAR, IGNORE);
    MPI_File_close(&again);
    settle(file);
    MPI_File_read_at(file, 0, back, LEN + 3, MPI_CHAR, IGNORE);
    CHECK(!memcmp(back, letters, LEN) && !memcmp(back + LEN, "123", 3));
}

int main(void) {
    void (*cases[])(MPI_File) = {measuring, seeking, seeking_together, reading_together, emptying, preallocating, appending};
    start();
    for (int i = 0; i < LEN; i++) letters[i] = (char)('a' + i % 26);
    for (size_t nth = 0; nth < sizeof cases / sizeof *cases; nth++) {
        for (int writer = 0; writer < 2; writer++) {
            MPI_File file = filled_by(writer);
            cases[nth](file);
            MPI_File_close(&file);
        }
    }
    return MPI_Finalize();
}
