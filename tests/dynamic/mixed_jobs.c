// Communicators can mix jobs in any way: here one rank spawns twice, and processes that never met end up in one.
// ranks: 2 3
#include "jobs.h"

static MPI_Comm merge(MPI_Comm inter, int high) {
    MPI_Comm merged;
    talk(inter);
    MPI_Intercomm_merge(inter, high, &merged);
    MPI_Comm_disconnect(&inter);
    return merged;
}

int main(int argc, char **argv) {
    MPI_Comm family = MPI_COMM_NULL, inter, reversed;
    start();
    int is_child = argc > 1;
    if (is_child) family = merge(get_parent(), 1);
    else if (rank == 0) family = merge(spawn(argv[0], "first", 2, SELF), 0);
    if (family != MPI_COMM_NULL && !(is_child && strcmp(argv[1], "second") == 0))
        family = merge(spawn(argv[0], "second", 1, family), 0);
    if (!is_child) {
        MPI_Comm rest;
        MPI_Comm_split(WORLD, rank ? 0 : MPI_UNDEFINED, 0, &rest);
        if (rank) family = rest;
        // A latecomer does not listen yet when the others learn of it.
        if (rank == 2) usleep(50000);
    }
    MPI_Intercomm_create(family, 0, WORLD, rank == 0, 5, &inter);
    MPI_Comm all = merge(inter, 0);
    int me, everyone, sum, turned;
    MPI_Comm_rank(all, &me);
    MPI_Comm_size(all, &everyone);
    CHECK(is_child || everyone == size + 3);
    MPI_Comm_split(all, 0, -me, &reversed);
    MPI_Comm_rank(reversed, &turned);
    CHECK(turned == everyone - 1 - me);
    for (int round = 0; round < 20; round++) {
        MPI_Allreduce(&me, &sum, 1, MPI_INT, MPI_SUM, reversed);
        CHECK(sum == everyone * (everyone - 1) / 2);
    }
    // Only the processes of one job can share a window.
    MPI_Comm near;
    MPI_Comm_split_type(all, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &near);
    MPI_Comm_size(near, &everyone);
    CHECK(everyone == size);
    return MPI_Finalize();
}
