#!/bin/sh
# With --abi, a program can use a C++ library that was built for another MPI, and finds Ferry without mpiexec too.
# Takes the prefix, and runs in an empty folder.
set -eu
cat >main.cc <<'END'
#include <mpi.h>
#include <cstdio>
int ranks_of(MPI_Comm, MPI_Status *, MPI_File, MPI_Offset, MPI_Aint);
int main() {
    MPI_Init(0, 0);
    std::printf("%d\n", ranks_of(MPI_COMM_WORLD, MPI_STATUS_IGNORE, MPI_FILE_NULL, 0, 0));
    return MPI_Finalize();
}
END

# uses PREFIX ABI SONAME COMM PARAMETERS: the library spells its types as that MPI's header does.
uses() {
    echo 'int MPI_Comm_size(void) { return 1; }' | ${CC:-cc} -shared -fPIC -xc - -Wl,-soname,"$3" -o other.so
    c++ -shared -fPIC -xc++ - -xnone other.so -o libsolver.so <<END
extern "C" int MPI_Comm_size($4, int *);
int ranks_of($4 comm, $5) { int size = 0; MPI_Comm_size(comm, &size); return size; }
END
    FERRY_ABI=$2 "$1/bin/mpicxx" main.cc ./libsolver.so -o main
    [ "$(timeout -k 5 60 "$1/bin/mpiexec" -n 2 ./main | xargs)" = '2 2' ]
    [ "$(timeout -k 5 60 ./main)" = 1 ]
}
uses "$1" mpich libmpich.so.12 int 'struct MPI_Status *, struct ADIOI_FileD *, long, long'
uses "$1" openmpi libmpi.so.40 'struct ompi_communicator_t *' 'struct ompi_status_public_t *, struct ompi_file_t *, long long, long'
