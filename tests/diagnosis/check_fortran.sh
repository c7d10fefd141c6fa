#!/bin/sh
# --check names a Fortran program's own lines, and leaves its array sections whole.
set -eu
command -v gfortran >/dev/null || exit 77
source=$(dirname "$0")/check/faults.f90
"$1/bin/mpifort" -g "$source" -o faults
mpiexec="timeout -k 5 60 $1/bin/mpiexec --check -n 2"
fail() { echo "$*"; cat report; exit 1; }

$mpiexec ./faults 2>report && [ ! -s report ] || fail "expected no report"
$mpiexec ./faults wrong 2>report && fail "expected a failure"
grep -q "race on bytes 8 to 11 of rank 1's window" report || fail "expected the race"
for line in $(grep -n '! named$' "$source" | cut -d: -f1); do
    grep -q "faults.f90:$line)" report || fail "expected line $line"
done
