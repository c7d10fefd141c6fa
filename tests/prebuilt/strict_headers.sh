#!/bin/sh
# In every ABI, no constant of the headers makes a strict compiler warn.
# Takes the prefix, and runs in an empty folder.
set -eu
strict='-pedantic -Wall -Wextra -Wcast-qual -Wundef -Werror -fsyntax-only'
for abi in standard mpich openmpi; do
    printf '#include <mpi.h>\n#include <mpi-ext.h>\n' >includes.h
    "$1/bin/mpicc" --abi=$abi -E -dM includes.h |
        sed -En 's/^#define (MPIX?_[A-Z0-9_]+) .+/    (void)\1;/p' >uses
    [ "$(wc -l <uses)" -gt 300 ]
    { cat includes.h && echo 'int main(void) {' && cat uses && echo 'return 0; }'; } >all.c
    "$1/bin/mpicc" --abi=$abi -std=c89 $strict all.c
    for dialect in -std=c++98 '-std=c++17 -Wzero-as-null-pointer-constant'; do
        "$1/bin/mpicxx" --abi=$abi $dialect $strict -Wold-style-cast -xc++ all.c
    done
done
