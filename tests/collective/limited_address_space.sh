#!/bin/sh
# Long collectives work where some or all ranks have little address space, or too low a limit on file size for boards.
# Takes the prefix, and runs in an empty folder.
set -eu
prefix=$1
tests=$(dirname "$0")/..
"$prefix/bin/mpicc" -Wall -Werror "$tests/../bench/ranks.c" -o ranks

timeout -k 5 120 "$prefix/bin/mpiexec" -n 40 prlimit --as=300000000 ./ranks >output
grep -q memory output
timeout -k 5 120 "$prefix/bin/mpiexec" -n 3 ./ranks : -n 1 prlimit --fsize=20000000 ./ranks >output
grep -q memory output
