#!/bin/sh
# Under each of its names, pkg-config gives a plain compiler all that it needs.
. "$(dirname "$0")/common.inc"
need pkg-config c++ gfortran
move_to 'a prefix'
export PKG_CONFIG_LIBDIR="$prefix/lib/pkgconfig"
# The wrapper's cache may be deleted.
rm -r "$prefix"/lib/ferry/fortran/????????????????

# Takes the compiler, the source and the names, which must all give the same flags.
build() {
    compiler=$1 source=$project/$2 flags=$(pkg-config --cflags --libs "$3")
    shift 3
    for name; do
        [ "$(pkg-config --cflags --libs "$name")" = "$flags" ] || { echo "$name differs" && exit 1; }
    done
    eval 'quietly $compiler "$source" -o program' "$flags"
    check ./program
}

build cc sum.c ferry mpi mpi-c mpich ompi ompi-c
build c++ sum.cc mpi-cxx ompi-cxx
build gfortran sum.f90 ferry-fort mpi-fort ompi-fort
[ "Ferry $(pkg-config --modversion ferry)" = "$("$prefix/bin/mpicc" -showme:version)" ]
