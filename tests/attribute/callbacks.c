// Attributes are copied and deleted through their callbacks, in order, and keyvals are checked.
// ranks: 2
#include "check.h"

static char letters[] = "abcdef", deleted[16];
static int refusal = MPI_SUCCESS;

static int copy_next(MPI_Comm comm, int key, void *state, void *value, void *copy, int *flag) {
    (void)comm, (void)key;
    CHECK(state == letters);
    *(char **)copy = (char *)value + 1;
    *flag = 1;
    return refusal;
}

static char letter_at(MPI_Comm comm, int key) {
    char *value;
    int flag;
    CHECK(MPI_Comm_get_attr(comm, key, &value, &flag) == MPI_SUCCESS);
    return flag ? *value : 0;
}

static int note(MPI_Comm comm, int key, void *value, void *state) {
    (void)state;
    CHECK(letter_at(comm, key) == *(char *)value);
    if (refusal == MPI_SUCCESS) strncat(deleted, value, 1);
    return refusal;
}

static int were_deleted(const char *expected) {
    int same = !strcmp(deleted, expected);
    deleted[0] = 0;
    return same;
}

static int predefined(MPI_Comm comm, int key) {
    int *value, flag;
    MPI_Comm_get_attr(comm, key, &value, &flag);
    CHECK(flag);
    return *value;
}

static void check_predefined(void) {
    int class, key = MPI_TAG_UB;
    CHECK(predefined(MPI_COMM_SELF, MPI_TAG_UB) >= 32767 && predefined(WORLD, MPI_IO) == MPI_ANY_SOURCE);
    CHECK(predefined(WORLD, MPI_HOST) == MPI_PROC_NULL && predefined(WORLD, MPI_WTIME_IS_GLOBAL) == 1);
    CHECK(predefined(WORLD, MPI_APPNUM) == 0 && predefined(WORLD, MPI_UNIVERSE_SIZE) >= size);
    CHECK(predefined(WORLD, MPI_LASTUSEDCODE) == MPI_ERR_LASTCODE);
    MPI_Add_error_class(&class);
    CHECK(predefined(WORLD, MPI_LASTUSEDCODE) == class);
    CHECK_FAILS(MPI_ERR_KEYVAL, MPI_Comm_set_attr(WORLD, key, NULL));
    CHECK_FAILS(MPI_ERR_KEYVAL, MPI_Comm_delete_attr(WORLD, key));
    CHECK_FAILS(MPI_ERR_KEYVAL, MPI_Comm_free_keyval(&key));
    CHECK_FAILS(MPI_ERR_KEYVAL, MPI_Comm_set_attr(WORLD, MPI_KEYVAL_INVALID, NULL));
    MPI_Type_create_keyval(MPI_TYPE_DUP_FN, MPI_TYPE_NULL_DELETE_FN, &key, NULL);
    CHECK_FAILS(MPI_ERR_KEYVAL, MPI_Comm_set_attr(WORLD, key, NULL));
}

int main(void) {
    int stepping, same, skipped, freed;
    MPI_Comm comm, copy;
    start();
    return_errors();
    check_predefined();
    MPI_Comm_create_keyval(copy_next, note, &stepping, letters);
    MPI_Comm_create_keyval(MPI_COMM_DUP_FN, note, &same, NULL);
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, MPI_COMM_NULL_DELETE_FN, &skipped, NULL);
    MPI_Comm_dup(WORLD, &comm);
    MPI_Comm_set_attr(comm, stepping, &letters[5]);
    MPI_Comm_set_attr(comm, same, &letters[3]);
    MPI_Comm_set_attr(comm, skipped, &letters[4]);
    MPI_Comm_set_attr(comm, stepping, &letters[0]);
    CHECK(were_deleted("f"));
    MPI_Comm_dup(comm, &copy);
    CHECK(letter_at(copy, stepping) == 'b' && letter_at(copy, same) == 'd' && !letter_at(copy, skipped));
    MPI_Comm_free(&copy);
    CHECK(were_deleted("bd"));

    refusal = MPI_ERR_IO;
    CHECK_FAILS(MPI_ERR_IO, MPI_Comm_dup(comm, &copy));
    CHECK_FAILS(MPI_ERR_IO, MPI_Comm_delete_attr(comm, same));
    CHECK_FAILS(MPI_ERR_IO, MPI_Comm_free(&comm));
    CHECK(copy == MPI_COMM_NULL && letter_at(comm, same) == 'd');
    refusal = MPI_SUCCESS;

    freed = stepping;
    MPI_Comm_free_keyval(&stepping);
    CHECK(stepping == MPI_KEYVAL_INVALID && letter_at(comm, freed) == 'a');
    MPI_Comm_free(&comm);
    CHECK(were_deleted("ad"));
    CHECK_FAILS(MPI_ERR_KEYVAL, MPI_Comm_set_attr(WORLD, freed, NULL));

    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, note, &stepping, NULL);
    MPI_Comm_set_attr(MPI_COMM_SELF, stepping, &letters[0]);
    MPI_Comm_set_attr(MPI_COMM_SELF, same, &letters[1]);
    MPI_Comm_set_attr(WORLD, same, &letters[2]);
    MPI_Finalize();
    CHECK(were_deleted("bac"));
    return 0;
}
