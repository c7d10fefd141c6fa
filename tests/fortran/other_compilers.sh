#!/bin/sh
# The modules for compilers other than gfortran work. Here gfortran stands in for one, under another name.
# Takes the prefix, and runs in an empty folder.
set -eu
command -v gfortran >/dev/null || { echo "skipped $0, for want of gfortran" && exit 77; }
printf '#!/bin/sh\nif [ "$1" = --version ]; then echo Other; else exec gfortran "$@"; fi\n' >compiler
chmod +x compiler
cat >program.f90 <<'END'
use mpi_f08
integer :: numbers(3) = 1, bytes
call MPI_Init()
call MPI_Allreduce(MPI_IN_PLACE, numbers(::2), 2_MPI_COUNT_KIND, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD)
call MPI_Sizeof(0d0, bytes)
if (MPI_SUBARRAYS_SUPPORTED .or. any(numbers /= [2, 1, 2]) .or. bytes /= 8) error stop 1
call MPI_Finalize()
end
END
# A copy, so that the prefix gets no modules of this compiler.
mkdir -p prefix/bin prefix/include prefix/lib/ferry/fortran
cp "$1/bin/ferry" prefix/bin/mpifort
cp "$1/lib/ferry/fortran/portable.f90" "$1/lib/ferry/fortran/kinds.f90" prefix/lib/ferry/fortran
FERRY_FC=./compiler prefix/bin/mpifort program.f90 -L"$1/lib" -o program
timeout -k 5 60 "$1/bin/mpiexec" -n 2 ./program
