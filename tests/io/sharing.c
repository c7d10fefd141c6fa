// The shared pointer and atomic mode under contention, on one host and on several, with no side file to be seen.
// ranks: 3
#define _GNU_SOURCE
#include <dirent.h>
#include <sched.h>

#include "files.h"

static int files_here(void) {
    struct dirent **entries;
    return scandir(".", &entries, NULL, NULL) - 2;
}

/* Rank 0 stays outside MPI until the others have written all their records. */
static void records_never_collide(void) {
    enum { EACH = 200 };
    static int all[3 * EACH], seen[3 * EACH];
    MPI_File file = open_scratch();
    CHECK(rank > 0 || files_here() == 1);
    view(file, 0, MPI_INT, MPI_INT);
    FILE *plain = fopen("data", "r");
    while (rank == 0 && fseek(plain, 0, SEEK_END) == 0 && ftell(plain) < 2 * EACH * 4) usleep(1000);
    fclose(plain);
    for (int i = rank * EACH; i < (rank + 1) * EACH; i++) MPI_File_write_shared(file, &i, 1, MPI_INT, IGNORE);
    MPI_File_sync(file);
    MPI_File_read_at_all(file, 0, all, 3 * EACH, MPI_INT, IGNORE);
    for (int i = 0; i < 3 * EACH; i++) CHECK(seen[all[i]]++ == 0);
    memset(seen, 0, sizeof seen);
    MPI_File_close(&file);
}

static void atomic_accesses_are_whole(void) {
    int data[40] = {0}, flag;
    MPI_File file = open_scratch();
    view(file, 0, MPI_INT, every(1, 5000, MPI_INT));
    MPI_File_set_atomicity(file, 1);
    MPI_File_get_atomicity(file, &flag);
    CHECK(flag);
    for (int round = 0; round < 100; round++) {
        for (int i = 0; i < 40; i++) data[i] = round * size + rank;
        MPI_File_write_at(file, 0, data, 40, MPI_INT, IGNORE);
        MPI_File_read_at(file, 0, data, 40, MPI_INT, IGNORE);
        for (int i = 0; i < 40; i++) CHECK(data[i] == data[0]);
    }
    MPI_File_close(&file);
}

static void appending_and_sequential_files(void) {
    char text[8] = "", name[MPI_MAX_DATAREP_STRING];
    MPI_Offset disp;
    MPI_Datatype etype, filetype;
    MPI_File file = open_with(WORLD, "log", MPI_MODE_CREATE | MPI_MODE_EXCL | MPI_MODE_WRONLY, MPI_INFO_NULL);
    MPI_File_write_ordered(file, "abc", rank, MPI_CHAR, IGNORE);
    MPI_File_close(&file);
    file = open_with(WORLD, "ufs:log", MPI_MODE_WRONLY | MPI_MODE_APPEND, MPI_INFO_NULL);
    CHECK(asked(MPI_File_get_position, file) == 3 && asked(MPI_File_get_position_shared, file) == 3);
    MPI_File_write_ordered(file, "xyz" + rank, 1, MPI_CHAR, IGNORE);
    view(file, 0, MPI_CHAR, MPI_CHAR);
    CHECK(asked(MPI_File_get_position, file) == 0 && asked(MPI_File_get_position_shared, file) == 0);
    MPI_File_close(&file);

    file = open_with(WORLD, "log", MPI_MODE_RDONLY | MPI_MODE_SEQUENTIAL | MPI_MODE_DELETE_ON_CLOSE, MPI_INFO_NULL);
    MPI_File_read_ordered(file, text, 1, MPI_CHAR, IGNORE);
    view(file, MPI_DISPLACEMENT_CURRENT, MPI_CHAR, MPI_CHAR);
    MPI_File_get_view(file, &disp, &etype, &filetype, name);
    CHECK(disp == 3 && etype == MPI_CHAR && filetype == MPI_CHAR && !strcmp(name, "native"));
    MPI_File_read_ordered(file, text + 1, 1, MPI_CHAR, IGNORE);
    CHECK(text[0] == "aab"[rank] && text[1] == "xyz"[rank]);
    MPI_File_close(&file);
}

int main(void) {
    start();
    for (int as_hosts = 0; as_hosts < 2; as_hosts++) {
        char host = (char)('a' + rank);
        if (as_hosts && (unshare(CLONE_NEWUTS) || sethostname(&host, 1))) break;
        records_never_collide();
        atomic_accesses_are_whole();
        appending_and_sequential_files();
        CHECK(rank > 0 || files_here() == 0);
    }
    return MPI_Finalize();
}
