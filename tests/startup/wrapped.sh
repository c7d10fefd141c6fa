#!/bin/sh
# Programs join their job through wrappers and containers, and a script may run several in turn.
set -eu
bwrap --dev-bind / / --unshare-all true 2>/dev/null || exit 77
cat >sum.c <<'END'
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
int main(int argc, char **argv) {
    int rank, sum = atoi(argv[1]);
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (sum == 0) MPI_Recv(&sum, 1, MPI_INT, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    if (rank == 0) printf("%d\n", sum), fflush(stdout);
    MPI_Finalize();
    if (argc > 3) return system(argv[3]) != 0;
    if (argc > 2) _exit(0);
}
END
"$1/bin/mpicc" sum.c -o sum
mpiexec="timeout -k 5 60 $1/bin/mpiexec -n 3"
closing='import subprocess, sys; sys.exit(subprocess.call(sys.argv[1:]))'
box='bwrap --ro-bind / / --dev /dev --proc /proc --unshare-all'

expect() {
    wanted=$1
    shift
    got=$("$@" 2>&1 | tr '\n' ' ')
    case $got in
    $wanted) ;;
    *) echo "$*: expected '$wanted', got '$got'" && exit 1 ;;
    esac
}
for transport in auto tcp; do
    expect '3 6 9 ' $mpiexec -x FERRY_TRANSPORT=$transport sh -c './sum 1; ./sum 2 abruptly; ./sum 3'
done
expect '3 *deadlock*MPI_Recv*' $mpiexec sh -c './sum 1; ./sum 0'
expect '3 ' $mpiexec python3 -c "$closing" ./sum 1
expect '3 ' $mpiexec python3 -c "import os; os.set_inheritable(int(os.environ['PMI_FD']), False); $closing" ./sum 1
expect '3 6 ' $mpiexec $box sh -c './sum 1; ./sum 2'
expect '3 ' $mpiexec python3 -c "$closing" $box --share-net ./sum 1
expect '*network namespace*' $mpiexec python3 -c "$closing" $box ./sum 1
expect '*variables were removed*' $mpiexec $box --clearenv ./sum 1
expect '*variables were removed*' $mpiexec python3 -c "$closing" env -i ./sum 1
# What a rank's MPI program starts is a job of its own, whatever wrapper is around that program.
expect '*7 *7 *7 *' $mpiexec sh -c './sum 1 then "env -i ./sum 7"; true'
# Here mpiexec only serves PMI, as another launcher does.
expect '3 ' $mpiexec env -u FERRY_JOB $box --share-net ./sum 1
expect '*closed descriptor*' $mpiexec env -u FERRY_JOB python3 -c "$closing" ./sum 1
expect '*7 *7 *7 *' $mpiexec env -u FERRY_JOB sh -c './sum 1 then "./sum 7"; true'
