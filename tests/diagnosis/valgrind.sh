#!/bin/sh
# Valgrind reports nothing of Ferry's own, on either transport, and still reports what the program leaks.
set -eu
command -v valgrind >/dev/null || exit 77
cat >sum.c <<'END'
#include <mpi.h>
#include <pthread.h>
#include <stdlib.h>
static void *idle(void *nothing) { return nothing; }
int main(int argc, char **argv) {
    int one = 1;
    pthread_t thread;
    if (pthread_create(&thread, NULL, idle, NULL) || pthread_join(thread, NULL)) return 1;
    MPI_Comm copy;
    MPI_Init(&argc, &argv);
    MPI_Comm_dup(MPI_COMM_WORLD, &copy);
    MPI_Allreduce(MPI_IN_PLACE, &one, 1, MPI_INT, MPI_SUM, copy);
    MPI_Comm_free(&copy);
    for (int nth = 1; nth < argc; nth++) *(volatile char *)malloc(1234) = 1;
    return MPI_Finalize();
}
END
"$1/bin/mpicc" sum.c -pthread -o sum
mpiexec="timeout -k 5 200 $1/bin/mpiexec"
valgrind='valgrind -q --leak-check=full --error-exitcode=9'
FERRY_TRANSPORT=tcp $mpiexec -n 2 $valgrind ./sum
$mpiexec -n 1 $valgrind ./sum lose 2>report && exit 1
[ "$(grep -c 'loss record' report)" = 1 ] && grep -q '1,234 bytes' report
