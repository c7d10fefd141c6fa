// A profiler sees each of the program's calls, and none that Ferry makes for it.
// ranks: 2
#include "check.h"

static int sends, other_calls, level;

int MPI_Send(const void *buf, int count, MPI_Datatype datatype, int dest, int tag, MPI_Comm comm) {
    return sends++, PMPI_Send(buf, count, datatype, dest, tag, comm);
}

int MPI_Isend(const void *buf, int count, MPI_Datatype type, int dest, int tag, MPI_Comm comm, MPI_Request *request) {
    return other_calls++, PMPI_Isend(buf, count, type, dest, tag, comm, request);
}

int MPI_Wait(MPI_Request *request, MPI_Status *status) { return other_calls++, PMPI_Wait(request, status); }
int MPI_Barrier(MPI_Comm comm) { return other_calls++, PMPI_Barrier(comm); }
int MPI_Pcontrol(const int wanted, ...) { return level = wanted, PMPI_Pcontrol(wanted, "more", 1.5); }

int main(void) {
    int word = 0;
    start();
    MPI_Send(&rank, 1, MPI_INT, !rank, 0, WORLD);
    MPI_Recv(&word, 1, MPI_INT, !rank, 0, WORLD, MPI_STATUS_IGNORE);
    MPI_Sendrecv_replace(&word, 1, MPI_INT, !rank, 0, !rank, 0, WORLD, MPI_STATUS_IGNORE);
    CHECK(word == rank && MPI_Pcontrol(2) == MPI_SUCCESS);
    MPI_Bcast(&word, 1, MPI_INT, 0, WORLD);
    MPI_Finalize();
    CHECK(sends == 1 && other_calls == 0 && level == 2);
    return 0;
}
