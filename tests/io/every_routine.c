// Every data access routine moves the right data, reports the right count, and moves just its own pointer.
// ranks: 1 3
#include "files.h"

enum { AT, AT_ALL, OWN, OWN_ALL, ORDERED, SHARED, PLACES };
enum { BLOCKING, NONBLOCKING, SPLIT, FORMS };

#define ITEMS data, count, MPI_INT
#define CALL(verb, suffix, ...)                                                                \
    (form == BLOCKING ? MPI_File_##verb##suffix(file, __VA_ARGS__, &status)                    \
                      : MPI_File_i##verb##suffix(file, __VA_ARGS__, &request))
#define BOTH_HALVES(verb, suffix, ...) \
    (MPI_File_##verb##suffix##_begin(file, __VA_ARGS__), MPI_File_##verb##suffix##_end(file, data, &status))
#define ACCESS(verb)                                                                                       \
    static int verb##_by(MPI_File file, int place, int form, MPI_Offset at, int *data, int count) {        \
        MPI_Request request = MPI_REQUEST_NULL;                                                            \
        MPI_Status status;                                                                                 \
        if (place == AT) CALL(verb, _at, at, ITEMS);                                                       \
        if (place == OWN) CALL(verb, , ITEMS);                                                             \
        if (place == SHARED) CALL(verb, _shared, ITEMS);                                                   \
        if (place == AT_ALL) form == SPLIT ? BOTH_HALVES(verb, _at_all, at, ITEMS) : CALL(verb, _at_all, at, ITEMS); \
        if (place == OWN_ALL) form == SPLIT ? BOTH_HALVES(verb, _all, ITEMS) : CALL(verb, _all, ITEMS);    \
        if (place == ORDERED)                                                                              \
            form == SPLIT ? BOTH_HALVES(verb, _ordered, ITEMS) : MPI_File_##verb##_ordered(file, ITEMS, &status); \
        if (request != MPI_REQUEST_NULL) MPI_Wait(&request, &status);                                      \
        return count_in(&status, MPI_INT);                                                                 \
    }
ACCESS(read)
ACCESS(write)

/* Each rank has `count` ints, at the same place whichever routine it uses. */
static int in_turn(int (*access)(MPI_File, int, int, MPI_Offset, int *, int), MPI_File file, int place, int form,
                   int *data, int count) {
    int moved = 0, is_own = place == OWN || place == OWN_ALL;
    MPI_File_seek(file, rank * count, MPI_SEEK_SET);
    MPI_File_seek_shared(file, 0, MPI_SEEK_SET);
    for (int turn = 0; turn < size; turn++) {
        if (turn == (place == SHARED ? rank : 0)) moved = access(file, place, form, rank * count, data, count);
        MPI_Barrier(WORLD);
    }
    CHECK(asked(MPI_File_get_position, file) == (rank + is_own) * count);
    CHECK(asked(MPI_File_get_position_shared, file) == (place >= ORDERED ? size * count : 0));
    return moved;
}

static void check_routine(MPI_File file, int place, int form, int count) {
    int out[5], in[5] = {0}, total = size * count;
    for (int i = 0; i < 5; i++) out[i] = 1000 * (place * FORMS + form + 1) + 10 * rank + i;
    MPI_File_set_size(file, 0);
    CHECK(in_turn(write_by, file, place, form, out, count) == count);
    CHECK(asked(MPI_File_get_size, file) == (count ? 12 + 8 * total - 4 : 0));
    CHECK(in_turn(read_by, file, place, form, in, count) == count && !memcmp(in, out, count * sizeof(int)));
    if (count == 0) return;

    MPI_File_set_size(file, 12 + 8 * (total - 2));
    int left = rank == size - 1 ? count - 2 : count;
    memset(in, 0, sizeof in);
    CHECK(in_turn(read_by, file, place, form, in, count) == left && !memcmp(in, out, left * sizeof(int)));
    CHECK(left == 5 || in[left] == 0);
}

int main(void) {
    start();
    MPI_File file = open_scratch();
    view(file, 12, MPI_INT, every(1, 2, MPI_INT));
    for (int place = 0; place < PLACES; place++)
        for (int form = 0; form < FORMS; form++) {
            int is_collective = place == AT_ALL || place == OWN_ALL || place == ORDERED;
            if (form == SPLIT ? !is_collective : form == NONBLOCKING && place == ORDERED) continue;
            check_routine(file, place, form, 0);
            check_routine(file, place, form, 5);
        }
    MPI_File_close(&file);
    CHECK(file == MPI_FILE_NULL && access("data", F_OK) != 0);
    return MPI_Finalize();
}
