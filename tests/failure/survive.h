/* What the tests of fault tolerance share. */
#include "check.h"

#include <mpi-ext.h>
#include <signal.h>
#include <unistd.h>

/* A rank that merely exited would count as one more failure to survive. */
#undef CHECK
#define CHECK(condition) \
    ((condition) ? 0 : (fprintf(stderr, "%s:%d: expected %s\n", __FILE__, __LINE__, #condition), MPI_Abort(WORLD, 1)))
#define CHECK_OK(call) CHECK((call) == MPI_SUCCESS)

static inline void start_surviving(void) {
    start();
    return_errors();
}

static inline void die(void) { raise(SIGKILL); }

static inline int size_of(MPI_Comm comm) {
    int members;
    MPI_Comm_size(comm, &members);
    return members;
}

/* Frees the group. Gives the world rank of its member `nth`, or -1 if it has none. */
static inline int member(MPI_Group group, int nth) {
    int members, in_world = -1;
    MPI_Group world;
    MPI_Comm_group(WORLD, &world);
    MPI_Group_size(group, &members);
    if (nth < members) MPI_Group_translate_ranks(group, 1, &nth, world, &in_world);
    MPI_Group_free(&world);
    MPI_Group_free(&group);
    return in_world;
}

static inline int failed_member(MPI_Comm comm, int nth) {
    MPI_Group failed;
    CHECK_OK(MPIX_Comm_get_failed(comm, &failed));
    return member(failed, nth);
}

/* Shows that no rank crashed unplanned. */
static inline int finish_with(int survivors) {
    MPI_Comm rest;
    CHECK_OK(MPIX_Comm_shrink(WORLD, &rest));
    CHECK(size_of(rest) == survivors);
    CHECK_OK(MPI_Barrier(rest));
    CHECK_OK(MPI_Comm_free(&rest));
    CHECK_OK(MPI_Finalize());
    return 0;
}
