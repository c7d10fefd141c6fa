#!/bin/sh
# A configure script that is given the wrappers finds what real packages look for.
. "$(dirname "$0")/common.inc"
need autoreconf aclocal make c++ gfortran
move_to prefix
export PATH="$prefix/bin:$PATH"

cp "$project"/* .
quietly autoreconf --install
quietly ./configure CC=mpicc CXX=mpicxx FC=mpifort
quietly make
check ./in_c ./in_cxx ./in_fortran
