/* Checks on who is in a communicator. */
#include "check.h"

/* By messages, that the addressed group holds these ranks of MPI_COMM_WORLD, in this order. */
static inline void check_members(MPI_Comm comm, int count, const int *expected) {
    int found[16], number, is_inter;
    MPI_Comm_test_inter(comm, &is_inter);
    (is_inter ? MPI_Comm_remote_size : MPI_Comm_size)(comm, &number);
    CHECK(number == count);
    MPI_Allgather(&rank, 1, MPI_INT, found, 1, MPI_INT, comm);
    CHECK(memcmp(found, expected, count * sizeof(int)) == 0);
}

#define LIST(...) sizeof((int[]){__VA_ARGS__}) / sizeof(int), (int[]){__VA_ARGS__}

static inline int compared(MPI_Comm first, MPI_Comm second) {
    int result;
    MPI_Comm_compare(first, second, &result);
    return result;
}

static inline MPI_Group part_of(MPI_Comm comm, int count, const int *ranks) {
    MPI_Group whole, part;
    MPI_Comm_group(comm, &whole);
    MPI_Group_incl(whole, count, ranks, &part);
    MPI_Group_free(&whole);
    return part;
}
