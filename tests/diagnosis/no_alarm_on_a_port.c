// A job that waits on a port is not deadlocked, however long that takes.
// ranks: 2
// abis: standard
#include "check.h"
#include <unistd.h>

int main(int argc, char **argv) {
    char port[MPI_MAX_PORT_NAME] = "";
    MPI_Comm other;
    start();
    if (argc > 1) {
        MPI_Comm_connect(argv[1], MPI_INFO_NULL, 0, WORLD, &other);
    } else {
        if (rank == 0) {
            MPI_Open_port(MPI_INFO_NULL, port);
            if (fork() == 0) usleep(3500000), execve(argv[0], (char *[]){argv[0], port, NULL}, (char *[]){NULL}), _exit(1);
        }
        MPI_Comm_accept(port, MPI_INFO_NULL, 0, WORLD, &other);
    }
    CHECK(MPI_Barrier(other) == MPI_SUCCESS);
    MPI_Comm_disconnect(&other);
    MPI_Finalize();
}
