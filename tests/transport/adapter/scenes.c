/* The ways in which a job on libfabric or UCX starts and ends, for jobs.bash. The argument picks one. */
#include <netinet/in.h>
#include <signal.h>
#include <sys/socket.h>
#include <unistd.h>

#include "check.h"

static void pass_around(MPI_Comm comm) {
    static int items[20000];
    items[19999] = rank;
    MPI_Sendrecv_replace(items, 20000, MPI_INT, (rank + 1) % size, 0, (rank + size - 1) % size, 0, comm, MPI_STATUS_IGNORE);
    CHECK(items[19999] == (rank + size - 1) % size);
}

static int is_loaded(void) {
    char line[1024];
    int found = 0;
    FILE *maps = fopen("/proc/self/maps", "r");
    while (fgets(line, sizeof line, maps)) found |= strstr(line, "libfabric.so") || strstr(line, "libucp.so");
    fclose(maps);
    return found;
}

static void check_sockets_are_on_loopback(void) {
    for (int fd = 3; fd < 256; fd++) {
        union { struct sockaddr any; struct sockaddr_in v4; struct sockaddr_in6 v6; } name;
        socklen_t length = sizeof name;
        if (getsockname(fd, &name.any, &length)) continue;
        if (name.any.sa_family == AF_INET) CHECK(ntohl(name.v4.sin_addr.s_addr) == INADDR_LOOPBACK);
        if (name.any.sa_family == AF_INET6) CHECK(IN6_IS_ADDR_LOOPBACK(&name.v6.sin6_addr));
    }
}

/* No barrier ends a session, so the sender is gone before its message is received. */
static void run_session(void) {
    MPI_Session session;
    MPI_Group group;
    MPI_Comm comm;
    int word = 7;
    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
    MPI_Group_from_session_pset(session, "mpi://WORLD", &group);
    MPI_Comm_create_from_group(group, "scenes", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm);
    pass_around(comm);
    if (rank == 0) MPI_Send(&word, 1, MPI_INT, 1, 0, comm);
    if (rank == 1) {
        usleep(100000);
        word = 0;
        CHECK(!MPI_Recv(&word, 1, MPI_INT, 0, 0, comm, MPI_STATUS_IGNORE) && word == 7);
    }
    MPI_Group_free(&group);
    MPI_Comm_free(&comm);
    MPI_Session_finalize(&session);
}

static void finalize(void) { MPI_Finalize(); }

int main(int count, char **words) {
    const char *scene = words[1];
    if (!strcmp(scene, "late")) atexit(finalize);
    start();
    pass_around(WORLD);
    CHECK(is_loaded() == (strcmp(scene, "unasked") != 0));
    check_sockets_are_on_loopback();
    if (!strcmp(scene, "late")) return 0;
    if (!strcmp(scene, "crash") && rank == 1) raise(SIGSEGV);
    if (!strcmp(scene, "exit") && rank == 1) exit(3);
    if (!strcmp(scene, "stop")) {
        if (rank == 1) raise(SIGSTOP);
        for (;; usleep(10000)) MPI_Send(NULL, 0, MPI_INT, 1, 0, WORLD);
    }
    if (!strcmp(scene, "deadlock")) MPI_Ssend(NULL, 0, MPI_INT, !rank, 0, WORLD);
    /* Longer than the time limit that the script sets. */
    if (!strcmp(scene, "compute") && rank == 1) sleep(4);
    pass_around(WORLD);
    MPI_Finalize();
    if (!strcmp(scene, "abrupt")) _exit(0);
    for (int nth = 0; nth < 2 && !strcmp(scene, "sessions"); nth++) run_session();
    return 0;
}
