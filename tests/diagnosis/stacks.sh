#!/bin/sh
# A crash's stack has inlined calls and C++ names, also from a separate debug file, and under a script with no `exec`.
# Takes the prefix, and runs in an empty folder.
set -eu
PATH=$1/bin:$PATH

cat > grid.cc << 'END'
#include <mpi.h>
namespace grid {
inline __attribute__((always_inline)) void poke(volatile int *cell) {
    *cell = 1;
}
__attribute__((noinline)) void fill(int *cells) { poke(cells); }
}
int main(int argc, char **) {
    MPI_Init(nullptr, nullptr);
    grid::fill(argc > 5 ? &argc : nullptr);
}
END

# reports PATTERN COMMAND...
reports() {
    pattern=$1
    shift
    said=$(timeout 40 mpiexec "$@" 2>&1) && exit 1
    case $said in $pattern) ;; *) echo "not $pattern: $said" && exit 1 ;; esac
}

lines='*poke*(grid.cc:4)*grid::fill(int[*]) (grid.cc:6)*main (grid.cc:10)'
offsets='*first:?    grid::fill(int[*]) (grid+0x*)?    main (grid+0x*)'
mpicxx -g -Wl,--build-id grid.cc -o grid
reports "$lines" ./grid
reports "*program of rank 0 was killed by signal 11$lines" sh -c './grid; true'

objcopy --only-keep-debug --compress-debug-sections grid grid.debug
objcopy --strip-debug --add-gnu-debuglink grid.debug grid
reports "$lines" ./grid
mpicxx -g -O1 -Wl,--build-id grid.cc -o grid.debug
reports "$offsets" ./grid
