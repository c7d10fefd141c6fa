#!/bin/sh
# mpiexec puts Ferry in the place of another MPI, however a program loads it, and leaves other programs alone.
# Takes the prefix, and runs in an empty folder.
set -eu
mpiexec="timeout -k 5 60 $1/bin/mpiexec"
cc=${CC:-cc}
here=$PWD

expect() {
    wanted=$1
    shift
    got=$("$@" 2>&1 | sort | tr '\n' ' ')
    case $got in
    $wanted) ;;
    *) echo "$*: expected '$wanted', got '$got'" && exit 1 ;;
    esac
}

# Another MPI with MPICH's ABI, in which every process is a job of its own.
echo 'int MPI_Init(){return 0;} int MPI_Finalize(){return 0;} int MPI_Comm_size(int c, int *n){*n = 1; return 0;}' >other.c
for soname in libmpi.so.12 libmpich.so.12 libmpi-0a1b2c3d.so.12 libmpi.so.20; do
    $cc -shared -fPIC other.c -Wl,-soname,$soname -o $soname
done
ln -s libmpi.so.12 libmpi.so

cat >linked.c <<'END'
#include <stdio.h>
int MPI_Init(void *, void *), MPI_Comm_size(int, int *), MPI_Finalize(void);
int main(void) { int n; MPI_Init(0, 0); MPI_Comm_size(0x44000000, &n); printf("%d\n", n); return MPI_Finalize(); }
END
$cc -c linked.c
link() { $cc linked.o -Wl,--no-as-needed "$@" -Wl,--disable-new-dtags,-rpath,"$here" -o linked; }
for soname in libmpich.so.12 libmpi-0a1b2c3d.so.12 libmpi.so.12; do
    link $soname
    expect '2 2 ' $mpiexec -n 2 ./linked
done
expect '2 2 ' $mpiexec -n 2 sh -c ./linked
expect '1 1 ' $mpiexec --no-redirect -n 2 ./linked
expect '1 ' $mpiexec -n 1 $mpiexec --no-redirect -n 1 ./linked
link libmpi.so.20
expect '*cannot take the place of*libmpi.so.20*' $mpiexec -n 1 ./linked

cat >late.c <<'END'
#include <dlfcn.h>
#include <stdio.h>
int main(int argc, char **argv) {
    void *mpi = dlopen(argv[argc - 1], RTLD_NOW);
    int n;
    ((int (*)(void *, void *))dlsym(mpi, "MPI_Init"))(0, 0);
    ((int (*)(int, int *))dlsym(mpi, "MPI_Comm_size"))(0x44000000, &n);
    printf("%d\n", n);
    return ((int (*)(void))dlsym(mpi, "MPI_Finalize"))();
}
END
$cc late.c -ldl -Wl,-rpath,"$here" -o late
for name in "$here/libmpi.so.12" "$here/libmpi.so" libmpi.so; do
    expect '2 2 ' $mpiexec -n 2 ./late "$name"
done
mkdir chain copy unknown
ln -s ../libmpi.so chain/alternative && ln -s alternative chain/libmpi.so
cp libmpi.so.12 copy/libmpi.so
cp libmpi.so.20 unknown/libmpi.so
expect '2 2 ' $mpiexec -n 2 ./late chain/libmpi.so
expect '2 2 ' $mpiexec -n 2 ./late copy/libmpi.so
expect '*cannot take the place of*unknown/libmpi.so*' $mpiexec -n 1 ./late unknown/libmpi.so

# Two ABIs in one process, whether or not the second is replaced. Two libraries of one ABI are no fault.
"$1/bin/mpicc" linked.o -Wl,--no-as-needed libmpi.so.12 -Wl,-rpath,"$here" -o both
for launch in '' "$mpiexec -n 1" "$mpiexec -n 1 env"; do
    expect '*two MPI libraries*/libmpi.so.12 and */libmpi_abi.so.1*' $launch ./both
done
link libmpich.so.12
expect '2 2 ' $mpiexec --no-redirect -n 2 env LD_PRELOAD="$1/lib/libmpi.so.12" ./linked

# An Open MPI that is not replaced finds a reason to stop, unless it is alone.
expect '*cannot join*' $mpiexec -n 2 printenv OMPI_MCA_bml
expect '' $mpiexec -n 2 $mpiexec -n 1 sh -c 'printenv OMPI_MCA_bml; true'

# As allocators and sanitizers have it.
echo '__thread char room[300000] __attribute__((tls_model("initial-exec"))); char *mine(void){return room;}' >tls.c
$cc -shared -fPIC tls.c -o libtls.so
link libmpi.so.12 -L. -ltls
expect '2 2 ' $mpiexec -n 2 ./linked
expect 'a  b||c| ' $mpiexec -n 1 env LD_PRELOAD="$here/libtls.so" printf '%s|%s|%s|\n' 'a  b' '' c

# A program that finds Ferry by itself runs without the auditor, unless the user's path would mislead it.
printf '#include <mpi.h>\n#include <stdio.h>\n#include <stdlib.h>\n%s\n' \
    'int main(void) { MPI_Init(0, 0); puts(getenv("LD_AUDIT") ? "audited" : "plain"); return MPI_Finalize(); }' >own.c
"$1/bin/mpicc" own.c -o own
expect 'plain ' $mpiexec -n 1 ./own
cp libmpi.so.12 libmpi_abi.so.1
expect 'audited ' $mpiexec -n 1 -env LD_LIBRARY_PATH "$here" ./own

# A leak checker needs thread-local storage too, and must find nothing to report.
if "$1/bin/mpicc" -fsanitize=leak own.c -o checked 2>/dev/null; then
    expect 'audited audited ' $mpiexec -n 2 env ./checked
fi
