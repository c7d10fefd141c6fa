/* Jobs that meet across hosts. Rank 0 of the first job prints the first letter of each member's host.
 * Arguments: `spawn PROGRAM [HOSTS]`, `accept` or `connect`. The variables CRASH and LATE tell children how to end. */
#include "dynamic/jobs.h"

static void work_with(MPI_Comm inter, int is_second) {
    char name[MPI_MAX_PROCESSOR_NAME], hosts[32] = "";
    int me, members, length, sum, one = 1, *counter;
    MPI_Comm all;
    MPI_Win win;
    talk(inter);
    MPI_Intercomm_merge(inter, is_second, &all);
    MPI_Comm_rank(all, &me);
    MPI_Comm_size(all, &members);
    MPI_Allreduce(&me, &sum, 1, MPI_INT, MPI_SUM, all);
    CHECK(sum == members * (members - 1) / 2);
    MPI_Win_allocate(sizeof(int), 1, MPI_INFO_NULL, all, &counter, &win);
    *counter = 0;
    MPI_Win_fence(0, win);
    MPI_Accumulate(&one, 1, MPI_INT, members - 1, 0, 1, MPI_INT, MPI_SUM, win);
    MPI_Win_fence(0, win);
    CHECK(*counter == (me == members - 1 ? members : 0));
    MPI_Win_free(&win);
    MPI_Get_processor_name(name, &length);
    MPI_Gather(name, 1, MPI_CHAR, hosts, 1, MPI_CHAR, 0, all);
    if (me == 0) puts(hosts);
    MPI_Comm_disconnect(&all);
    MPI_Comm_disconnect(&inter);
}

static int meet_at_port(int accepts, MPI_Comm *inter) {
    char port[MPI_MAX_PORT_NAME] = "";
    if (rank == 0 && accepts) {
        MPI_Open_port(MPI_INFO_NULL, port);
        CHECK(symlink(port, "port") == 0);
    }
    while (rank == 0 && !accepts && readlink("port", port, sizeof port) < 0) usleep(20000);
    CHECK(rank != 0 || accepts || unlink("port") == 0);
    return (accepts ? MPI_Comm_accept : MPI_Comm_connect)(port, MPI_INFO_NULL, 0, WORLD, inter);
}

int main(int argc, char **argv) {
    char said[MPI_MAX_ERROR_STRING];
    int code = MPI_SUCCESS, length;
    MPI_Comm inter;
    MPI_Info info;
    start();
    if ((inter = get_parent()) != MPI_COMM_NULL) {
        if (getenv("CRASH")) raise(SIGKILL);
        work_with(inter, 1);
        MPI_Finalize();
        /* Outlives its parents. */
        if (getenv("LATE")) usleep(1500000);
        return getenv("LATE") ? 5 : 0;
    }
    return_errors();
    MPI_Info_create(&info);
    if (argc > 3) MPI_Info_set(info, "host", argv[3]);
    if (argc > 2) code = MPI_Comm_spawn(argv[2], MPI_ARGV_NULL, 3, info, 0, WORLD, &inter, MPI_ERRCODES_IGNORE);
    else code = meet_at_port(strcmp(argv[1], "accept") == 0, &inter);
    MPI_Error_string(code, said, &length);
    if (code == MPI_SUCCESS) work_with(inter, strcmp(argv[1], "connect") == 0);
    else printf("%.14s\n", said);
    return MPI_Finalize();
}
