// Hosts that write to the same pages at the same time lose none of each other's bytes.
// ranks: 3
#include "hosts.h"

enum { EACH = 40, ROUNDS = 12, ALL = 3 * EACH * ROUNDS };
static int all[ALL];

static void check_counts_up(MPI_File file, int count) {
    settle(file);
    view(file, 0, MPI_INT, MPI_INT);
    MPI_File_read_at(file, 0, all, count, MPI_INT, IGNORE);
    for (int i = 0; i < count; i++) CHECK(all[i] == i + 1);
    MPI_File_close(&file);
}

/* Runs this short are sieved wherever that is safe. With `MPI_COMM_SELF`, no rank's file knows of the others. */
static void interleaved_writes(MPI_Comm comm) {
    int own[EACH];
    MPI_Info used;
    MPI_File whole = open_scratch(), file = open_with(comm, "data", MPI_MODE_RDWR, MPI_INFO_NULL);
    MPI_File_get_info(file, &used);
    CHECK(info_has(used, "romio_ds_write", hosts_share_locks() ? "automatic" : "disable"));
    view(file, rank * sizeof(int), MPI_INT, every(1, size, MPI_INT));
    for (int round = 0; round < ROUNDS; round++) {
        for (int i = 0; i < EACH; i++) own[i] = (round * EACH + i) * size + rank + 1;
        MPI_Barrier(WORLD);
        MPI_File_write(file, own, EACH, MPI_INT, IGNORE);
    }
    MPI_File_close(&file);
    check_counts_up(whole, ALL);
}

/* Each host holds the page as it was before the other wrote to it. */
static void writes_in_turn(void) {
    MPI_File file = open_scratch();
    view(file, 0, MPI_INT, MPI_INT);
    for (int number = 1; number <= ROUNDS; number++) {
        if (number % size == rank) MPI_File_write_at(file, number - 1, &number, 1, MPI_INT, IGNORE);
        settle(file);
        MPI_File_read_at(file, 0, all, number, MPI_INT, IGNORE);
        CHECK(all[number - 1] == number);
    }
    check_counts_up(file, ROUNDS);
}

/* Rank 1's host takes the file for empty when it writes. Opened again to be read, the file may be delegated to it. */
static void write_before_anothers_data(void) {
    char text[4] = "";
    MPI_File file = open_with(WORLD, "kept", CREATE, MPI_INFO_NULL);
    if (rank == 0) MPI_File_write_at(file, 1, "bc", 2, MPI_CHAR, IGNORE);
    MPI_Barrier(WORLD);
    if (rank == 1) MPI_File_write_at(file, 0, "a", 1, MPI_CHAR, IGNORE);
    MPI_File_close(&file);
    file = open_with(WORLD, "kept", MPI_MODE_RDONLY, MPI_INFO_NULL);
    MPI_File_read(file, text, 3, MPI_CHAR, IGNORE);
    CHECK(!strcmp(text, "abc"));
    MPI_File_close(&file);
}

static void shared_pointer(void) {
    int seen[3 * EACH] = {0};
    MPI_File file = open_scratch();
    view(file, 0, MPI_INT, MPI_INT);
    for (int i = rank * EACH; i < (rank + 1) * EACH; i++) MPI_File_write_shared(file, &i, 1, MPI_INT, IGNORE);
    settle(file);
    CHECK(asked(MPI_File_get_position_shared, file) == 3 * EACH);
    MPI_File_read_at(file, 0, all, 3 * EACH, MPI_INT, IGNORE);
    for (int i = 0; i < 3 * EACH; i++) CHECK(seen[all[i]]++ == 0);
    MPI_File_close(&file);
}

static void atomic_mode(void) {
    MPI_File file = open_scratch();
    view(file, 0, MPI_INT, every(1, 1500, MPI_INT));
    MPI_File_set_errhandler(file, MPI_ERRORS_RETURN);
    CHECK(MPI_File_set_atomicity(file, 1) == (hosts_share_locks() ? MPI_SUCCESS : MPI_ERR_UNSUPPORTED_OPERATION));
    MPI_File_set_errhandler(file, MPI_ERRORS_ARE_FATAL);
    for (int round = 1; round <= ROUNDS && hosts_share_locks(); round++) {
        for (int i = 0; i < EACH; i++) all[i] = round * size + rank;
        MPI_File_write_at(file, 0, all, EACH, MPI_INT, IGNORE);
        MPI_File_read_at(file, 0, all, EACH, MPI_INT, IGNORE);
        for (int i = 0; i < EACH; i++) CHECK(all[i] == all[0] && all[i] / size == round);
        MPI_Barrier(WORLD);
    }
    MPI_File_close(&file);
}

int main(void) {
    start();
    interleaved_writes(WORLD);
    interleaved_writes(MPI_COMM_SELF);
    writes_in_turn();
    write_before_anothers_data();
    shared_pointer();
    atomic_mode();
    return MPI_Finalize();
}
