#!/bin/sh
# Under a flag that changes a default kind, a program gets the right numbers or a refusal that names the cause.
# Takes the prefix, and runs in an empty folder.
set -eu
command -v gfortran >/dev/null || { echo "skipped $0, for want of gfortran" && exit 77; }
# A copy, so that the prefix gets no modules for these flags.
mkdir -p prefix/bin prefix/lib/ferry
cp "$1/bin/ferry" prefix/bin/mpifort
cp -R "$1/lib/ferry/fortran" prefix/lib/ferry
ln -s "$1/include" prefix
ln -s "$1"/lib/lib* prefix/lib
mpiexec="timeout -k 5 60 $1/bin/mpiexec"

# expect TEXT BINDING INTEGER TYPE DATATYPE FLAG...: the arguments are INTEGERs, and two TYPEs are summed as DATATYPE.
expect() {
    wanted=$1
    cat >sum.f90 <<END
$2
$3, parameter :: two = 2
$3 :: ierror
$4 :: numbers(2) = [1, 2]
call MPI_Init(ierror)
call MPI_Allreduce(MPI_IN_PLACE, numbers, two, $5, MPI_SUM, MPI_COMM_WORLD, ierror)
print '(a, 2i2)', 'sums', int(numbers)
call MPI_Finalize(ierror)
end
END
    shift 5
    got=$({ prefix/bin/mpifort "$@" sum.f90 -o sum && $mpiexec -n 2 ./sum; } 2>&1) || true
    case $got in
    *"$wanted"*) ;;
    *) cat sum.f90 && echo "$*: expected '$wanted', got '$got'" && exit 1 ;;
    esac
}

header="include 'mpif.h'"
for binding in "$header" 'use mpi' 'use mpi_f08'; do
    expect 'sums 2 4' "$binding" integer real MPI_REAL8 -fdefault-real-8
    expect 'MPI_REAL is ambiguous' "$binding" integer real MPI_REAL -fdefault-real-8
done
expect 'MPI_DOUBLE_PRECISION is ambiguous' "$header" integer 'double precision' MPI_DOUBLE_PRECISION -fdefault-real-8
expect 'sums 2 4' "$header" integer real MPI_DOUBLE_PRECISION -fdefault-real-8 -fdefault-double-8
expect '-freal-4-real-8 changes' "$header" integer real MPI_REAL -freal-4-real-8

expect 'mpif.h needs an INTEGER of 4 bytes' "$header" integer integer MPI_INTEGER8 -fdefault-integer-8
expect 'passed INTEGER(8) to INTEGER(4)' 'use mpi' integer integer MPI_INTEGER8 -fdefault-integer-8 -fallow-argument-mismatch
expect 'sums 2 4' 'use mpi_f08' 'integer(4)' integer MPI_INTEGER8 -fdefault-integer-8
expect 'MPI_INTEGER is ambiguous' 'use mpi_f08' 'integer(4)' integer MPI_INTEGER '-fc=gfortran -fdefault-integer-8'
# A build system may run the compiler itself.
printf '%s\nend\n' "$header" >direct.f90
gfortran -I"$1/include" -fsyntax-only direct.f90
if gfortran -I"$1/include" -fsyntax-only -fdefault-integer-8 direct.f90 2>/dev/null; then exit 1; fi

export FERRY_FIXED_KINDS=on
expect 'sums 2 4' "$header" 'integer(4)' 'integer(4)' MPI_INTEGER -fdefault-integer-8
expect 'sums 2 4' 'use mpi_f08' integer real MPI_DOUBLE_PRECISION -fdefault-real-8
