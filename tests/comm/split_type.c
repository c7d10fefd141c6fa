// Splitting by hardware follows the processors that ranks are confined to.
// ranks: 4
// mpiexec: --bind-to none
// env: FERRY_PRETEND_MACHINE=
#define _GNU_SOURCE
#include "members.h"
#include <sched.h>

static MPI_Info info;

static MPI_Comm guided(const char *resource) {
    MPI_Comm comm;
    MPI_Info_set(info, "mpi_hw_resource_type", resource);
    MPI_Comm_split_type(WORLD, MPI_COMM_TYPE_HW_GUIDED, 0, info, &comm);
    return comm;
}

static int is_on_one_processor(void) {
    MPI_Info resources;
    MPI_Get_hw_resource_info(&resources);
    return info_has(resources, "hwloc://PU", "true");
}

static void confine_to_nth(const cpu_set_t *allowed, int nth) {
    cpu_set_t one;
    CPU_ZERO(&one);
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
        if (CPU_ISSET(cpu, allowed) && nth-- == 0) CPU_SET(cpu, &one);
    CHECK(sched_setaffinity(0, sizeof one, &one) == 0);
}

int main(void) {
    MPI_Comm comm;
    cpu_set_t allowed;
    start();
    MPI_Info_create(&info);
    MPI_Comm_split_type(WORLD, rank == 2 ? MPI_UNDEFINED : MPI_COMM_TYPE_SHARED, -rank, MPI_INFO_NULL, &comm);
    rank == 2 ? CHECK(comm == MPI_COMM_NULL) : check_members(comm, LIST(3, 1, 0));
    check_members(guided("mpi_shared_memory"), LIST(0, 1, 2, 3));
    CHECK(guided("abacus") == MPI_COMM_NULL);
    MPI_Comm_split_type(WORLD, MPI_COMM_TYPE_HW_UNGUIDED, 0, info, &comm);
    CHECK(comm == MPI_COMM_NULL);

    sched_getaffinity(0, sizeof allowed, &allowed);
    if (CPU_COUNT(&allowed) > 1) {
        CHECK(!is_on_one_processor() && guided("PU") == MPI_COMM_NULL);
        confine_to_nth(&allowed, rank % 2);
        CHECK(is_on_one_processor());
        check_members(guided("hwloc://PU"), LIST(rank % 2, rank % 2 + 2));
        MPI_Info_delete(info, "mpi_hw_resource_type");
        MPI_Comm_split_type(WORLD, MPI_COMM_TYPE_HW_UNGUIDED, 0, info, &comm);
        check_members(comm, LIST(rank % 2, rank % 2 + 2));
        MPI_Comm_split_type(WORLD, MPI_COMM_TYPE_HW_GUIDED, 0, info, &comm);
        check_members(comm, LIST(rank % 2, rank % 2 + 2));
    }
    return_errors();
    CHECK_FAILS(MPI_ERR_ARG, MPI_Comm_split_type(WORLD, 9999, 0, info, &comm));
    return MPI_Finalize();
}
