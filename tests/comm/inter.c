// Intercommunicators are made, duplicated, split, narrowed and merged.
// ranks: 5
#include "members.h"

static void check_sides(MPI_Comm comm) { rank < 2 ? check_members(comm, LIST(2, 3, 4)) : check_members(comm, LIST(0, 1)); }

static void check_derived(MPI_Comm both) {
    MPI_Comm comm;
    int order[5];
    MPI_Comm_dup(both, &comm);
    check_sides(comm);
    CHECK(compared(comm, both) == MPI_CONGRUENT);

    MPI_Comm_split(both, rank == 1, -rank, &comm);
    if (rank == 1) CHECK(comm == MPI_COMM_NULL);
    else rank == 0 ? check_members(comm, LIST(4, 3, 2)) : check_members(comm, LIST(0));
    MPI_Comm_split_type(both, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &comm);
    check_sides(comm);

    MPI_Comm_create(both, part_of(both, LIST(1)), &comm);
    rank % 2 ? check_members(comm, LIST(4 - rank)) : CHECK(comm == MPI_COMM_NULL);
    MPI_Comm_create(both, rank < 2 ? MPI_GROUP_EMPTY : part_of(both, LIST(1)), &comm);
    CHECK(comm == MPI_COMM_NULL);

    MPI_Intercomm_merge(both, rank < 2, &comm);
    check_members(comm, LIST(2, 3, 4, 0, 1));
    MPI_Intercomm_merge(both, 1, &comm);
    MPI_Allgather(&rank, 1, MPI_INT, order, 1, MPI_INT, comm);
    MPI_Bcast(order, 5, MPI_INT, 0, WORLD);
    check_members(comm, 5, order);
}

int main(void) {
    MPI_Comm side, both, again;
    MPI_Group local, remote;
    MPI_Request wildcard;
    int word, is_done;
    start();
    MPI_Comm_split(WORLD, rank < 2, 0, &side);

    // The leaders' messages must not match the program's, and only they need a peer communicator.
    MPI_Irecv(&word, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &wildcard);
    MPI_Intercomm_create(side, 1, rank % 2 ? WORLD : MPI_COMM_NULL, rank < 2 ? 3 : 1, 9, &both);
    MPI_Test(&wildcard, &is_done, MPI_STATUS_IGNORE);
    CHECK(!is_done);
    MPI_Cancel(&wildcard);
    MPI_Wait(&wildcard, MPI_STATUS_IGNORE);
    check_sides(both);
    CHECK(compared(both, side) == MPI_UNEQUAL);
    check_derived(both);

    MPI_Intercomm_create(side, 0, both, 0, 9, &again);
    check_sides(again);
    MPI_Comm_group(both, &local);
    MPI_Comm_remote_group(both, &remote);
    MPI_Intercomm_create_from_groups(local, rank < 2 ? 1 : 2, remote, rank < 2 ? 2 : 1, "", MPI_INFO_NULL,
                                     MPI_ERRORS_RETURN, &again);
    check_sides(again);

    CHECK_FAILS(MPI_ERR_COMM, MPI_Comm_create_group(again, local, 0, &both));
    CHECK_FAILS(MPI_ERR_GROUP,
                MPI_Intercomm_create_from_groups(local, 0, local, 0, "", MPI_INFO_NULL, MPI_ERRORS_RETURN, &both));
    return_errors();
    CHECK_FAILS(MPI_ERR_COMM, MPI_Intercomm_merge(WORLD, 0, &both));
    CHECK_FAILS(MPI_ERR_RANK, MPI_Intercomm_create(WORLD, 5, WORLD, 0, 0, &both));
    CHECK_FAILS(rank == 0 ? MPI_ERR_RANK : MPI_ERR_OTHER, MPI_Intercomm_create(WORLD, 0, WORLD, 1, 0, &both));
    return MPI_Finalize();
}
