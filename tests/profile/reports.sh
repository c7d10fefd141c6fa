#!/bin/sh
# What --profile, --profile-page and --trace report of the programs beside this script.
# Takes the prefix, and runs in an empty folder.
set -eu
here=$(dirname "$0")
mpiexec="timeout -k 5 60 $1/bin/mpiexec"
export FERRY_BACKGROUND_PROGRESS=off LC_ALL=C

# How many lines of a file match a pattern.
expect() {
    got=$(grep -Ec -- "$3" "$2") || true
    [ "$got" = "$1" ] || { echo "$2: expected $1 lines with $3, got $got" && head -n 30 log && exit 1; }
}

exits() {
    wanted=$1 got=0
    shift
    $mpiexec "$@" >out 2>log || got=$?
    [ $got = "$wanted" ] || { echo "$*: expected exit code $wanted, got $got" && cat log && exit 1; }
}

# Lists the ends of arrows with their messages, and finds the heads that have no like tail.
arrows() {
    for end in out in; do
        sed -En "/flow_$end/s/,\"(to|from)\":[0-9]+//p" trace.json | sed 's/,"dur".*//' | sort >"$end"
    done
    comm -13 out in >strays
    expect 0 strays .
    uniq -d in >strays
    expect 0 strays .
}

cat >tool.c <<'END'
#include <mpi.h>
#include <stdio.h>
int MPI_Barrier(MPI_Comm comm) { puts("the tool saw it"); return PMPI_Barrier(comm); }
END
"$1/bin/mpicc" -shared -fPIC tool.c -o libtool.so
"$1/bin/mpicc" -I"$here/.." "$here/exchange.c" -pthread -o exchange -L. -ltool -Wl,-rpath,"$PWD"
"$1/bin/mpicc" -I"$here/.." "$here/abort.c" -o abort

for transport in auto tcp; do
    exits 0 -genv FERRY_TRANSPORT $transport --profile --profile-page page.html --trace trace.json -n 2 ./exchange '<i>'
    expect 2 out .
    expect 2 out 'the tool saw it'
    expect 1 log '^  point-to-point +3006 +105 KiB +3004 +0 +1 +1 +0$'
    for row in Barrier:2 Isend:3005 Recv:3004 Type_size:3000 Wtick:2 Ssend:2 T_init_thread:2 Init_thread:2 Finalize:2; do
        expect 1 page.html "\[\"MPI_${row%:*}\",\"${row#*:}\","
        expect "${row#*:}" trace.json "\"name\":\"MPI_${row%:*}\""
    done
    expect 1 page.html '"heat":\[\[\[3001,3001,[0-9]+,[0-9]+\],\[4,105020,[0-9]+,[0-9]+\]\],\[\[1,7,'
    expect 0 trace.json unfinished
    arrows
    expect 3005 in point-to-point
    expect 1 in '"bytes":100000,"communicator":"MPI_COMM_WORLD","tag":3}'
    expect "$(grep -c collective out)" in collective
done

# Names stay text.
expect 0 page.html '<b>|<i>'
expect 2 page.html '</script>'
expect 1 page.html '\["\\u003c/script>\\u003cb>\\"a\\\\\\n&[^"]+",1,7\]'
expect 2 trace.json '"communicator":"</script><b>\\"a\\\\\\n&'

exits 0 --trace trace.json --trace-events 4000 -n 2 ./exchange
expect 1 log 'the trace lacks [0-9]+ early events'
expect 2 trace.json MPI_Finalize
expect 1 trace.json MPI_Init_thread
arrows

# The last rank's call never returns.
for ending in '9 ./abort' '137 ./abort kill'; do
    exits "${ending%% *}" --trace trace.json -n 2 ${ending#* }
    expect 1 trace.json '"unfinished":true.*"MPI_Sendrecv"'
    expect 1 trace.json '^\]\}$'
    arrows
    expect 1 in '"tag":5'
done

# Refusals come before the job, and leave files as they were.
exits 1 --trace no/folder/trace.json touch ran
expect 1 log 'cannot write no/folder/trace.json'
exits 2 --trace trace.json --profile-page ./trace.json touch ran
exits 2 --trace trace.json --trace-events 2000000000 -n 1000 touch ran
exits 2 --trace-events 5 touch ran
[ ! -e ran ]
exits 0 --trace trace.json true
expect 1 log 'no rank called MPI'
expect 1 trace.json MPI_Sendrecv
exits 1 --trace /dev/full -n 2 ./exchange
expect 1 log 'cannot write /dev/full'
