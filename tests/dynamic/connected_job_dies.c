// The death of a job that has disconnected harms nobody. That of a connected one ends this job, and is named.
// ranks: 2
// fails: survived the first
// fails: lost rank 0 of a connected job on
#include "jobs.h"

int main(int argc, char **argv) {
    char port[MPI_MAX_PORT_NAME];
    MPI_Comm comm;
    start();
    if (argc > 1) {
        MPI_Comm_connect(argv[2], MPI_INFO_NULL, 0, WORLD, &comm);
        if (strcmp(argv[1], "disconnect") == 0) MPI_Comm_disconnect(&comm);
        raise(SIGKILL);
    }
    MPI_Open_port(MPI_INFO_NULL, port);
    pid_t job = rank == 0 ? start_job(argv[0], "disconnect", port) : 0;
    MPI_Comm_accept(port, MPI_INFO_NULL, 0, WORLD, &comm);
    MPI_Comm_disconnect(&comm);
    CHECK(rank || exit_code_of(job) == -1);
    MPI_Barrier(WORLD);
    puts("survived the first");
    if (rank == 0) start_job(argv[0], "stay", port);
    MPI_Comm_accept(port, MPI_INFO_NULL, 0, WORLD, &comm);
    MPI_Recv(NULL, 0, MPI_INT, 0, 0, comm, MPI_STATUS_IGNORE);
    return MPI_Finalize();
}
