#!/bin/sh
# Jobs run, end and fail properly on each of libfabric's software providers. FERRY_FABRIC_LIBRARY picks the library.
# Takes the prefix, and runs in an empty folder.
set -eu
prefix=$1
tests=$(dirname "$0")/..
for source in transport/tcp transport/fabric/scenes failure/last_words; do
    "$prefix/bin/mpicc" -Wall -Werror -I"$tests" "$tests/$source.c" -o "${source##*/}"
done

run() {
    status=0
    timeout -k 5 60 "$prefix/bin/mpiexec" "$@" >output 2>&1 || status=$?
}

# Takes the exit status, some text of the output, and the arguments of mpiexec.
expect() {
    wanted=$1 text=$2
    shift 2
    run "$@"
    case $status:$(cat output) in
    "$wanted":*"$text"*) ;;
    *) echo "${FI_PROVIDER-}: $*: expected status $wanted and '$text', got $status:" && cat output && exit 1 ;;
    esac
}

export FERRY_TRANSPORT=auto
expect 0 '' -n 2 ./scenes unasked

export FERRY_TRANSPORT=fabric FI_PROVIDER=absent
run -n 2 ./scenes plain
if grep -q 'cannot be loaded' output; then
    echo "transport/fabric.sh: skipped, for want of libfabric"
    exit 0
fi
[ $status != 0 ]
grep -q 'no provider of reliable messages on the loopback interface (FI_PROVIDER is absent)' output

# The default window of ofi_rxd overflows a UDP socket, and its pauses between retries then grow to 4 s.
export FI_OFI_RXD_MAX_UNACKED=16
for FI_PROVIDER in ${PROVIDERS:-'tcp;ofi_rxm' sockets shm 'udp;ofi_rxd'}; do
    rm -f arrived
    expect 0 '' -n 3 ./tcp
    expect 0 '' -n 3 ./scenes sessions
    expect 0 '' --with-ft ulfm -n 4 ./last_words
done

FI_PROVIDER=tcp
expect 0 '' -n 2 ./scenes late
expect 0 '' -n 2 ./scenes abrupt
expect 3 '' -n 2 ./scenes exit
run -n 2 ./scenes deadlock
grep -q 'in MPI_Ssend' output
[ $status != 124 ]
ulimit -c 0
expect 139 '' -n 2 ./scenes crash
export FERRY_HOST_TIMEOUT=2s
expect 0 '' -n 2 ./scenes compute
expect 1 'libfabric: no receipt for 2s' -n 2 ./scenes stop
grep -q 'lost rank 1 on' output
