#!/bin/sh
# Jobs run, end and fail properly on each of libfabric's software providers. FERRY_FABRIC_LIBRARY picks the library.
# Takes the prefix, and runs in an empty folder.
set -eu
prefix=$1 tests=$(dirname "$0")/..
. "$tests/transport/adapter/jobs.bash"

export FERRY_TRANSPORT=auto
expect 0 '' -n 2 ./scenes unasked

export FERRY_TRANSPORT=fabric FI_PROVIDER=absent
run -n 2 ./scenes plain
skip_without_library
[ $status != 0 ]
grep -q 'no provider of reliable messages on the loopback interface (FI_PROVIDER is absent)' output

# The default window of ofi_rxd overflows a UDP socket, and its pauses between retries then grow to 4 s.
export FI_OFI_RXD_MAX_UNACKED=16
for FI_PROVIDER in ${PROVIDERS:-'tcp;ofi_rxm' sockets shm 'udp;ofi_rxd'}; do
    move_data
    if [ "$FI_PROVIDER" = psm3 ]; then
        run --with-ft ulfm -n 2 ./last_words
        grep -q 'psm3 aborts a rank that calls a dead one' output
    else
        expect 0 'killed' --with-ft ulfm -n 4 ./last_words
    fi
done

FI_PROVIDER='tcp;ofi_rxm'
use_windows
FI_PROVIDER=tcp
end_in_each_way libfabric
