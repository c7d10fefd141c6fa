// Splitting by hardware follows mpiexec's binding on a node with several sockets, NUMA nodes and caches.
// ranks: 8
// env: FERRY_PRETEND_MACHINE=sockets=2,numa=4,l3=16,cores=32,threads=2
#include "members.h"

static MPI_Comm split(int type, const char *resource) {
    MPI_Comm comm;
    MPI_Info info;
    MPI_Info_create(&info);
    if (resource) MPI_Info_set(info, "mpi_hw_resource_type", resource);
    MPI_Comm_split_type(WORLD, type, 0, info, &comm);
    MPI_Info_free(&info);
    return comm;
}

int main(void) {
    start();
    int socket = rank / 4 * 4, numa = rank / 2 * 2;
    check_members(split(MPI_COMM_TYPE_HW_GUIDED, "Package"), LIST(socket, socket + 1, socket + 2, socket + 3));
    check_members(split(MPI_COMM_TYPE_HW_GUIDED, "NUMANode"), LIST(numa, numa + 1));
    // Each rank has the cores of two caches.
    CHECK(split(MPI_COMM_TYPE_HW_GUIDED, "L3Cache") == MPI_COMM_NULL);
    check_members(split(MPI_COMM_TYPE_HW_UNGUIDED, NULL), LIST(socket, socket + 1, socket + 2, socket + 3));
    return MPI_Finalize();
}
