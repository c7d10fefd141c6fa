#!/bin/sh
# Sums have the same bits in every run, also where limits or --check leave the ranks no boards.
# Takes the prefix, and runs in an empty folder.
set -eu
prefix=$1
tests=$(dirname "$0")/..
"$prefix/bin/mpicc" -O2 -Wall -Werror -I"$tests" "$tests/collective/same_bits.c" -o sums

run() { timeout -k 5 200 "$prefix/bin/mpiexec" "$@" ./sums | grep digest; }

for machine in cores=2 sockets=2,numa=4,l3=8,cores=24; do
    export FERRY_PRETEND_MACHINE=$machine
    run -n 19 >usual
    run -n 19 prlimit --as=600000000 | cmp - usual
    run -n 18 ./sums : -n 1 prlimit --fsize=20000000 | cmp - usual
done
run -n 5 >usual
run -n 5 --check | cmp - usual
