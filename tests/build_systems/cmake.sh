#!/bin/sh
# CMake finds Ferry for three languages: by the wrappers, and without them by pkg-config.
. "$(dirname "$0")/common.inc"
need cmake make c++ gfortran pkg-config

build() {
    quietly cmake -S "$project" -B "$@"
    quietly cmake --build "$1"
    check "$1/in_c" "$1/in_cxx" "$1/in_fortran"
}

move_to 'a prefix'
build wrappers -DMPI_HOME="$prefix"
grep -qxF "MPIEXEC_EXECUTABLE:FILEPATH=$prefix/bin/mpiexec" wrappers/CMakeCache.txt

move_to plain
build pkg-config -DMPI_SKIP_COMPILER_WRAPPER=ON -DMPI_SKIP_GUESSING=ON -DCMAKE_PREFIX_PATH="$prefix"
