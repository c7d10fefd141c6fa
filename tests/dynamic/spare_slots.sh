#!/bin/sh
# Spawned jobs fill the slots that mpiexec's hosts have left, and MPI_UNIVERSE_SIZE counts those.
# The hosts are UTS namespaces of this machine.
set -eu
unshare --uts true 2>/dev/null || exit 77
cat >pool.c <<'END'
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
/* Each argument is how many to spawn. All stay until the end. */
int main(int argc, char **argv) {
    MPI_Comm parent, children[8];
    int rank, *universe, flag;
    char host[64];
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_get_parent(&parent);
    MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_UNIVERSE_SIZE, &universe, &flag);
    gethostname(host, sizeof host);
    if (parent != MPI_COMM_NULL) {
        printf("%s:%s/%d\n", argv[1], host, *universe);
        MPI_Recv(&flag, 1, MPI_INT, MPI_ANY_SOURCE, 0, parent, MPI_STATUS_IGNORE);
        MPI_Comm_disconnect(&parent);
        return MPI_Finalize();
    }
    for (int nth = 1; nth < argc; nth++)
        MPI_Comm_spawn(argv[0], (char *[]){(char[]){'0' + nth, 0}, NULL}, atoi(argv[nth]), MPI_INFO_NULL, 0,
                       MPI_COMM_WORLD, &children[nth], MPI_ERRCODES_IGNORE);
    for (int nth = 1, last; nth < argc; nth++) {
        MPI_Comm_size(MPI_COMM_WORLD, &last);
        for (int child = 0; rank == last - 1 && child < atoi(argv[nth]); child++)
            MPI_Send(&flag, 1, MPI_INT, child, 0, children[nth]);
        MPI_Comm_disconnect(&children[nth]);
    }
    /* Until it spawns, a job on one host has no socket but mpiexec's. */
    if (argc == 1) {
        char command[80];
        sprintf(command, "ls -l /proc/%d/fd | grep -c socket:", getpid());
        return system(command) + MPI_Finalize();
    }
    return MPI_Finalize();
}
END
"$1/bin/mpicc" pool.c -o pool
printf '#!/bin/sh\nexec unshare --uts sh -c "hostname $1; $2"\n' >login && chmod +x login
mpiexec="timeout -k 5 60 $1/bin/mpiexec -launcher-exec $PWD/login -iface lo"

expect() {
    wanted=$1
    shift
    got=$(./login here "$mpiexec $*" </dev/null | sort | xargs)
    [ "$got" = "$wanted" ] || { echo "$*: expected '$wanted', got '$got'" && exit 1; }
}
expect '1:here/6 1:n-b/6 2:n-b/6 2:n-c/6' -host here:3,n-b:2,n-c -n 2 ./pool 2 2
expect '1:n-b/4 1:n-c/4' -host n-a,n-b:2,n-c -n 2 ./pool 2
expect '1:here/3 1:here/3' -host here:2 -n 1 ./pool 2
# Children are reached as the command line says.
expect '1:here/3 1:here/3' -launcher fork -host here,n-b:2 -n 1 ./pool 2
expect '1' -host here,n-b -n 1 ./pool
