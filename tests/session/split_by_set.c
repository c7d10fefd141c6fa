// A session's communicator splits by process set, and one of the World Model does not.
// ranks: 3
// abis: standard mpich
#include "../comm/members.h"
#include "open.h"

static MPI_Comm split_by(MPI_Comm parent, const char *set) {
    MPI_Info info;
    MPI_Comm comm;
    MPI_Info_create(&info);
    MPI_Info_set(info, "mpi_pset_name", set);
    MPI_Comm_split_type(parent, MPI_COMM_TYPE_RESOURCE_GUIDED, -rank, info, &comm);
    return comm;
}

int main(void) {
    MPI_Session session;
    start();
    MPI_Comm comm = open_session(MPI_INFO_NULL, &session);
    check_members(split_by(comm, "mpi://SELF"), LIST(rank));
    check_members(split_by(comm, "mpi://WORLD"), LIST(2, 1, 0));
    CHECK(split_by(comm, "mpi://NOBODY") == MPI_COMM_NULL && split_by(WORLD, "mpi://SELF") == MPI_COMM_NULL);
    MPI_Session_finalize(&session);
    return MPI_Finalize();
}
