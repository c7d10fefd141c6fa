#!/bin/sh
# Under --check, Valgrind and AddressSanitizer see short buffers at the call, and loads from pending ones at the load.
set -eu
command -v valgrind >/dev/null || exit 77
cat >use.c <<'END'
#include <mpi.h>
#include <stdlib.h>
int main(int argc, char **argv) {
    int *sent = malloc(8 * sizeof *sent), *got = malloc(8 * sizeof *got), fault = argv[1][0];
    MPI_Request request;
    MPI_Init(&argc, &argv);
    sent[0] = 5;
    MPI_Irecv(got, fault == 's' ? 9 : 8, MPI_INT, 0, 0, MPI_COMM_SELF, &request);
    MPI_Send(sent, 8, MPI_INT, 0, 0, MPI_COMM_SELF);
    if (fault == 'l') argc = *(volatile int *)got;
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    fault = got[0] != 5;
    free(sent), free(got);
    return MPI_Finalize() + fault;
}
END
"$1/bin/mpicc" -g use.c -o plain
"$1/bin/mpicc" -g -fsanitize=address use.c -o sanitized
export ASAN_OPTIONS=detect_leaks=0
for program in "valgrind -q --error-exitcode=9 ./plain" ./sanitized; do
    run="timeout -k 5 200 $1/bin/mpiexec --check -n 1 $program"
    $run correct
    $run short 2>report && exit 1
    grep -q 'too short, or freed: byte 32 of the 36' report && grep -q 'MPI_Irecv, from main (use.c:8)' report || { cat report; exit 1; }
    $run load 2>report && exit 1
    grep -q 'Invalid read of size 4\|use-after-poison' report && grep -q 'use.c:10' report || { cat report; exit 1; }
done
