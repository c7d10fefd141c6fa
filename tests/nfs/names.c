// A name stands for the file that it does now, whatever a host last saw under it. A closed file leaves nothing behind.
// ranks: 3
#include <sys/stat.h>

#include "hosts.h"

static void all_miss(const char *name) {
    CHECK(access(name, F_OK) != 0);
    MPI_Barrier(WORLD);
}

/* NFS 3 shows that a directory has a new name only by its time, so the server's clock has to tick. */
static void all_miss_earlier(const char *name) {
    all_miss(name);
    usleep(30000);
}

/* Each rank writes one letter. */
static void store(const char *name, int mode, char letter) {
    MPI_File file = open_with(WORLD, name, mode, MPI_INFO_NULL);
    MPI_File_write_at(file, rank, &letter, 1, MPI_CHAR, IGNORE);
    MPI_File_close(&file);
}

static int holds(const char *name, const char *wanted) {
    char text[8] = "";
    MPI_File file = open_with(WORLD, name, MPI_MODE_RDONLY, MPI_INFO_NULL);
    MPI_File_read(file, text, sizeof text - 1, MPI_CHAR, IGNORE);
    MPI_File_close(&file);
    return !strcmp(text, wanted);
}

static void write_plainly(const char *name, const char *text) {
    FILE *plain = fopen(name, "w");
    CHECK(plain && fputs(text, plain) >= 0 && fclose(plain) == 0);
}

static void absent_names(int actor) {
    MPI_File file;
    all_miss("new");
    store("new", CREATE, 'a');
    all_miss("only");
    store("only", CREATE | MPI_MODE_EXCL, 'b');
    CHECK(holds("new", "aaa") && holds("only", "bbb"));

    all_miss_earlier("input");
    if (rank == actor) write_plainly("input", "text");
    MPI_Barrier(WORLD);
    CHECK(holds("input", "text"));

    all_miss("taken");
    if (rank == actor) write_plainly("taken", "");
    MPI_Barrier(WORLD);
    CHECK_FAILS(MPI_ERR_FILE_EXISTS, MPI_File_open(WORLD, "taken", CREATE | MPI_MODE_EXCL, MPI_INFO_NULL, &file));

    all_miss_earlier("unwanted");
    if (rank == actor) write_plainly("unwanted", "");
    MPI_Barrier(WORLD);
    if (rank == 1 - actor) CHECK(MPI_File_delete("unwanted", MPI_INFO_NULL) == MPI_SUCCESS);
    MPI_Barrier(WORLD);
    CHECK_FAILS(MPI_ERR_NO_SUCH_FILE, MPI_File_open(WORLD, "unwanted", MPI_MODE_RDONLY, MPI_INFO_NULL, &file));

    all_miss_earlier("step");
    if (rank == actor) CHECK(mkdir("step", 0700) == 0 && mkdir("step/1", 0700) == 0);
    MPI_Barrier(WORLD);
    store("step/1/state", CREATE, 'c');
    CHECK(holds("step/1/state", "ccc"));
}

/* As a program does that keeps its last checkpoint. */
static void replaced_names(int actor) {
    if (rank == actor) CHECK(rename("new", "old") == 0);
    MPI_Barrier(WORLD);
    store("new", CREATE, 'd');
    CHECK(holds("new", "ddd") && holds("old", "aaa"));

    if (rank == actor) CHECK(rename("step", "last") == 0 && mkdir("step", 0700) == 0 && mkdir("step/1", 0700) == 0);
    MPI_Barrier(WORLD);
    store("step/1/state", CREATE, 'e');
    CHECK(holds("step/1/state", "eee") && holds("last/1/state", "ccc"));

    if (rank == actor) CHECK(MPI_File_delete("only", MPI_INFO_NULL) == MPI_SUCCESS);
    MPI_Barrier(WORLD);
    store("only", CREATE | MPI_MODE_EXCL, 'f');
    CHECK(holds("only", "fff"));
}

static void nothing_is_left(void) {
    if (rank == 0) CHECK(mkdir("brief", 0700) == 0);
    MPI_File file = open_with(WORLD, "brief/data", SCRATCH, MPI_INFO_NULL);
    MPI_File_write_shared(file, "x", 1, MPI_CHAR, IGNORE);
    MPI_File_close(&file);
    if (rank == 0) CHECK(rmdir("brief") == 0);
}

static void enter_new_folder(void) {
    if (rank == 0) CHECK(mkdir("inner", 0700) == 0);
    store("inner/mark", CREATE, '.');
    CHECK(chdir("inner") == 0);
}

int main(void) {
    start();
    for (int actor = 0; actor < 2; actor++) {
        enter_new_folder();
        absent_names(actor);
        replaced_names(actor);
        nothing_is_left();
    }
    return MPI_Finalize();
}
