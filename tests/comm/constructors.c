// Every constructor of intracommunicators gives the right members, and messages of their own.
// ranks: 4
#include "members.h"

static void check_contexts_differ(void) {
    enum { COMMS = 12 };
    MPI_Comm comms[COMMS];
    MPI_Request request, sends[COMMS];
    MPI_Group all = part_of(WORLD, LIST(0, 1, 2, 3));
    int labels[COMMS], label;
    for (MPI_Comm *next = comms; next < comms + COMMS; next += 6) {
        MPI_Comm_dup(WORLD, next);
        MPI_Comm_idup(next[0], next + 1, &request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        MPI_Comm_split(WORLD, 0, 0, next + 2);
        MPI_Comm_create(WORLD, all, next + 3);
        MPI_Comm_create_group(WORLD, all, 7, next + 4);
        MPI_Comm_create_from_group(all, "same", MPI_INFO_NULL, MPI_ERRORS_RETURN, next + 5);
    }
    for (int i = 0; i < COMMS; i++) {
        labels[i] = i;
        MPI_Isend(&labels[i], 1, MPI_INT, rank ^ 1, 0, comms[i], &sends[i]);
    }
    for (int i = COMMS - 1; i >= 0; i--) {
        MPI_Recv(&label, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, comms[i], MPI_STATUS_IGNORE);
        CHECK(label == i && compared(comms[i], WORLD) == MPI_CONGRUENT);
        MPI_Comm_free(&comms[i]);
    }
    MPI_Waitall(COMMS, sends, MPI_STATUSES_IGNORE);
}

static void check_subsets(void) {
    MPI_Comm comm;
    MPI_Comm_split(WORLD, rank == 1 ? MPI_UNDEFINED : 0x7fffffff, rank == 0, &comm);
    rank == 1 ? CHECK(comm == MPI_COMM_NULL) : check_members(comm, LIST(2, 3, 0));
    MPI_Comm_split(WORLD, 0, -rank, &comm);
    CHECK(compared(comm, WORLD) == MPI_SIMILAR && compared(comm, comm) == MPI_IDENT);
    CHECK(compared(comm, MPI_COMM_SELF) == MPI_UNEQUAL);

    MPI_Comm_create(WORLD, part_of(WORLD, LIST(rank % 2 + 2, rank % 2)), &comm);
    check_members(comm, LIST(rank % 2 + 2, rank % 2));
    MPI_Comm_create(WORLD, MPI_GROUP_EMPTY, &comm);
    CHECK(comm == MPI_COMM_NULL);
    if (rank != 2) {
        MPI_Comm_create_group(WORLD, part_of(WORLD, LIST(3, 0)), 0, &comm);
        rank == 1 ? CHECK(comm == MPI_COMM_NULL) : check_members(comm, LIST(3, 0));
    }
}

static void check_names(void) {
    char name[MPI_MAX_OBJECT_NAME], overlong[1000] = {0};
    int length;
    MPI_Comm copy;
    MPI_Comm_get_name(WORLD, name, &length);
    CHECK(!strcmp(name, "MPI_COMM_WORLD") && length == 14);
    MPI_Comm_get_name(MPI_COMM_NULL, name, &length);
    CHECK(!strcmp(name, "MPI_COMM_NULL"));
    MPI_Comm_set_name(WORLD, " all  ");
    MPI_Comm_get_name(WORLD, name, &length);
    CHECK(!strcmp(name, " all"));
    MPI_Comm_dup(WORLD, &copy);
    MPI_Comm_get_name(copy, name, &length);
    CHECK(length == 0);
    MPI_Comm_set_name(copy, memset(overlong, 'x', sizeof overlong - 1));
    MPI_Comm_get_name(copy, name, &length);
    CHECK(length == MPI_MAX_OBJECT_NAME - 1);
}

static void check_errors(void) {
    MPI_Comm comm = WORLD, stale;
    int number;
    CHECK_FAILS(MPI_ERR_COMM, MPI_Comm_free(&comm));
    CHECK_FAILS(MPI_ERR_ARG, MPI_Comm_split(WORLD, -5, 0, &comm));
    CHECK(comm == MPI_COMM_NULL);
    CHECK_FAILS(MPI_ERR_ARG, MPI_Comm_dup(WORLD, NULL));
    CHECK_FAILS(MPI_ERR_GROUP, MPI_Comm_create(MPI_COMM_SELF, part_of(WORLD, LIST(0, 1)), &comm));
    CHECK_FAILS(MPI_ERR_TAG, MPI_Comm_create_group(WORLD, MPI_GROUP_EMPTY, MPI_ANY_TAG, &comm));
    MPI_Comm_dup(WORLD, &comm);
    CHECK_FAILS(MPI_ERR_COMM, MPI_Comm_remote_size(comm, &number));
    stale = comm;
    MPI_Comm_free(&comm);
    CHECK_FAILS(MPI_ERR_COMM, MPI_Comm_free(&stale));
}

int main(void) {
    start();
    check_contexts_differ();
    check_subsets();
    check_names();
    return_errors();
    check_errors();
    return MPI_Finalize();
}
