#!/bin/sh
# Jobs run, end and fail properly on UCX's software transports. FERRY_UCX_LIBRARY picks the library.
# Takes the prefix, and runs in an empty folder.
set -eu
prefix=$1 tests=$(dirname "$0")/..
. "$tests/transport/adapter/jobs.bash"

export FERRY_TRANSPORT=ucx UCX_TLS=absent
run -n 2 ./scenes plain
skip_without_library
[ $status != 0 ]
grep -q 'FERRY_TRANSPORT is ucx, but UCX cannot be used' output

for UCX_TLS in posix,cma tcp; do move_data; done
expect 0 'killed' --with-ft ulfm -n 4 ./last_words
UCX_TLS=tcp,self
use_windows
UCX_TLS=tcp
end_in_each_way UCX
