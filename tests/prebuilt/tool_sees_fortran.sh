#!/bin/sh
# A tool that wraps only C sees each Fortran call once in MPICH's ABI, and none of the bindings' own.
# Takes the prefix, and runs in an empty folder.
set -eu
command -v gfortran >/dev/null || { echo "skipped $0, for want of gfortran" && exit 77; }
cat >tool.c <<'END'
#include <mpi.h>
#include <stdio.h>
int MPI_Comm_size(MPI_Comm comm, int *size) { puts("size"); return PMPI_Comm_size(comm, size); }
int MPI_Barrier(MPI_Comm comm) { puts("barrier"); return PMPI_Barrier(comm); }
END
cat >main.f90 <<'END'
include 'mpif.h'
integer :: size, got(1), ierror
call MPI_Init(ierror)
call MPI_Barrier(MPI_COMM_WORLD, ierror)
call MPI_Comm_size(MPI_COMM_WORLD, size, ierror)
call MPI_Alltoallw([size], [1], [0], [MPI_INTEGER], got, [1], [0], [MPI_INTEGER], MPI_COMM_WORLD, ierror)
call MPI_Finalize(ierror)
end
END
seen() {
    "$1/bin/mpicc" --abi="$2" -shared -fPIC tool.c -o tool.so
    "$1/bin/mpifort" --abi="$2" main.f90 -o main
    timeout -k 5 60 "$1/bin/mpiexec" -n 1 env LD_PRELOAD=./tool.so ./main >seen
}
seen "$1" mpich
[ "$(xargs <seen)" = 'barrier size' ]
seen "$1" standard
[ ! -s seen ]
