#!/bin/sh
# The other launchers' options for exit codes and verbosity report on each rank.
set -eu
for option in -print-all-exitcodes -v; do
    timeout 60 "$1/bin/mpiexec" "$option" -n 2 true 2> said
    grep -q 'rank 0 exited with code 0' said
    grep -q 'rank 1 exited with code 0' said
done
timeout 60 "$1/bin/mpiexec" -n 2 true 2> said
test ! -s said
