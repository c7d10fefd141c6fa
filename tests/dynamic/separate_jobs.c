// A job with no mpiexec finds a published port, connects twice, joins over a socket, and spawns.
// ranks: 1 2
#include <sys/socket.h>

#include "jobs.h"

static void finish(MPI_Comm comm) {
    talk(comm);
    MPI_Comm_disconnect(&comm);
}

static void client(char *program, char *service) {
    char port[MPI_MAX_PORT_NAME], byte;
    MPI_Comm comm;
    MPI_Lookup_name(service, MPI_INFO_NULL, port);
    for (int round = 0; round < 2; round++) {
        MPI_Comm_connect(port, MPI_INFO_NULL, 0, WORLD, &comm);
        finish(comm);
    }
    int socket = atoi(strrchr(service, ' '));
    MPI_Comm_join(socket, &comm);
    CHECK(read(socket, &byte, 1) == 1 && byte == '!');
    finish(comm);
    CHECK(chdir("/") == 0);
    finish(spawn(program, "child", 2, WORLD));
    return_errors();
    CHECK_FAILS(MPI_ERR_SPAWN, MPI_Comm_spawn("/", NULL, 1, MPI_INFO_NULL, 0, WORLD, &comm, MPI_ERRCODES_IGNORE));
}

static void server(char *program) {
    char port[MPI_MAX_PORT_NAME], service[40];
    MPI_Comm comm;
    int root = size - 1, sockets[2];
    pid_t job = 0;
    if (rank == root) {
        CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, sockets) == 0);
        sprintf(service, "test/%d %d", getpid(), sockets[1]);
        MPI_Open_port(MPI_INFO_NULL, port);
        MPI_Publish_name(service, MPI_INFO_NULL, port);
        job = start_job(program, "client", service);
    }
    for (int round = 0; round < 2; round++) {
        MPI_Comm_accept(rank == root ? port : NULL, MPI_INFO_NULL, root, WORLD, &comm);
        finish(comm);
    }
    if (rank != root) return;
    MPI_Unpublish_name(service, MPI_INFO_NULL, port);
    MPI_Close_port(port);
    MPI_Comm_join(sockets[0], &comm);
    CHECK(write(sockets[0], "!", 1) == 1);
    finish(comm);
    // Having disconnected, it ends with no help from here.
    CHECK(exit_code_of(job) == 0);
}

int main(int argc, char **argv) {
    start();
    if (argc == 1) server(argv[0]);
    else if (argc == 3) client(argv[0], argv[2]);
    else finish(get_parent());
    return MPI_Finalize();
}
