// A window's attributes, name, handler, hints and shared memory.
// ranks: 3
#include <stdint.h>

#include "windows.h"

static int deleted, handled;

static int count_deletion(MPI_Win window, int key, void *value, void *extra) { return deleted++, MPI_SUCCESS; }
static void remember(MPI_Win *window, int *code, ...) { handled = *window == win ? *code : -1; }

static void *attribute(int key) {
    void *value;
    int is_set;
    MPI_Win_get_attr(win, key, &value, &is_set);
    CHECK(is_set);
    return value;
}

static int hint_is(const char *key, const char *value) {
    MPI_Info used;
    MPI_Win_get_info(win, &used);
    int is = info_has(used, key, value);
    MPI_Info_free(&used);
    return is;
}

static void describes_itself(void) {
    int is_fixed = flavor != MPI_WIN_FLAVOR_DYNAMIC, key, length;
    CHECK(attribute(MPI_WIN_BASE) == (is_fixed ? mine : MPI_BOTTOM));
    CHECK(*(MPI_Aint *)attribute(MPI_WIN_SIZE) == (is_fixed ? 24 : 0) && *(int *)attribute(MPI_WIN_DISP_UNIT) == 1);
    CHECK(*(int *)attribute(MPI_WIN_CREATE_FLAVOR) == flavor && *(int *)attribute(MPI_WIN_MODEL) == MPI_WIN_UNIFIED);
    MPI_Win_create_keyval(MPI_WIN_NULL_COPY_FN, count_deletion, &key, NULL);
    MPI_Win_set_attr(win, key, &deleted);
    CHECK(attribute(key) == &deleted);
    MPI_Win_free_keyval(&key);

    char name[MPI_MAX_OBJECT_NAME];
    MPI_Win_get_name(win, name, &length);
    CHECK(length == 0);
    MPI_Win_set_name(win, "halo");
    MPI_Win_get_name(win, name, &length);
    CHECK(strcmp(name, "halo") == 0);

    MPI_Errhandler handler;
    MPI_Win_get_errhandler(win, &handler);
    CHECK(handler == MPI_ERRORS_ARE_FATAL);
    MPI_Win_create_errhandler(remember, &handler);
    MPI_Win_set_errhandler(win, handler);
    MPI_Win_get_info(win, NULL);
    CHECK(handled == MPI_ERR_ARG);
    MPI_Win_call_errhandler(win, MPI_ERR_OTHER);
    CHECK(handled == MPI_ERR_OTHER);
}

static void reports_hints(void) {
    MPI_Info given;
    CHECK(hint_is("no_locks", "false") && hint_is("accumulate_ordering", "rar,raw,war,waw"));
    CHECK(hint_is("alloc_shared_noncontig", flavor == MPI_WIN_FLAVOR_SHARED ? "false" : NULL));
    MPI_Win_get_info(win, &given);
    MPI_Info_set(given, "no_locks", "true");
    CHECK(hint_is("no_locks", "false"));
    MPI_Info_set(given, "accumulate_ordering", "raw,waw");
    MPI_Info_set(given, "accumulate_ops", "nonsense");
    MPI_Info_set(given, "colour", "red");
    MPI_Win_set_info(win, given);
    CHECK(hint_is("no_locks", "true") && hint_is("accumulate_ordering", "raw,waw"));
    CHECK(hint_is("accumulate_ops", "same_op_no_op") && hint_is("same_size", "false") && hint_is("colour", NULL));
}

/* Rank r has 4r bytes, in units of 4. */
static void shares_memory(const char *apart) {
    MPI_Info given;
    MPI_Aint bytes;
    int unit, *first, *second, *found;
    MPI_Info_create(&given);
    MPI_Info_set(given, "alloc_shared_noncontig", apart);
    MPI_Info_set(given, "mpi_minimum_memory_alignment", "1048576");
    MPI_Win_allocate_shared(4 * rank, 4, given, WORLD, &mine, &win);
    if (rank) ((int *)mine)[rank - 1] = rank;
    MPI_Win_fence(0, win);
    MPI_Win_shared_query(win, 1, &bytes, &unit, &first);
    MPI_Win_shared_query(win, 2, &bytes, &unit, &second);
    CHECK(bytes == 8 && unit == 4 && first[0] == 1 && second[1] == 2 && hint_is("alloc_shared_noncontig", apart));
    CHECK(*apart == 't' ? (uintptr_t)mine % 1048576 == 0 : second == first + 1);
    MPI_Win_shared_query(win, 0, &bytes, &unit, &found);
    CHECK(bytes == 0 && found == (*apart == 't' ? NULL : first));
    MPI_Win_shared_query(win, MPI_PROC_NULL, &bytes, &unit, &found);
    CHECK(found == first && bytes == 4);
    MPI_Get(&unit, 1, MPI_INT, 2, 1, 1, MPI_INT, win);
    MPI_Win_fence(0, win);
    CHECK(unit == 2);
    MPI_Win_free(&win);
}

static void created_memory_is_private(void) {
    MPI_Aint bytes;
    int unit, *found;
    MPI_Win_create(&deleted, 4, 2, MPI_INFO_NULL, WORLD, &win);
    MPI_Win_shared_query(win, right, &bytes, &unit, &found);
    CHECK(bytes == 0);
    MPI_Win_shared_query(win, rank, &bytes, &unit, &found);
    CHECK(bytes == 4 && unit == 2 && found == &deleted);
    MPI_Win_free(&win);
}

int main(void) {
    start();
    on_every_flavor(describes_itself, 24);
    CHECK(deleted == 7);
    on_every_flavor(reports_hints, 8);
    shares_memory("false");
    shares_memory("true");
    created_memory_is_private();
    return MPI_Finalize();
}
