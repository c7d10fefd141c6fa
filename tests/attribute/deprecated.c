// The MPI-1 routines share their keyvals and attributes with today's, and a callback may free its own keyval.
// ranks: 1
#include "check.h"
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

static int free_own_key(MPI_Comm comm, int key, void *value, void *state) {
    (void)comm, (void)state;
    ++*(int *)value;
    return MPI_Keyval_free(&key);
}

int main(void) {
    int key, flag, deletions = 0, *value;
    MPI_Comm copy;
    start();
    MPI_Keyval_create(MPI_DUP_FN, free_own_key, &key, NULL);
    MPI_Attr_put(WORLD, key, &deletions);
    MPI_Comm_dup(WORLD, &copy);
    MPI_Comm_get_attr(copy, key, &value, &flag);
    CHECK(flag && value == &deletions);
    MPI_Attr_delete(copy, key);
    MPI_Attr_get(copy, key, &value, &flag);
    CHECK(!flag && deletions == 1);
    MPI_Finalize();
    CHECK(deletions == 2);
    return 0;
}
