#!/bin/sh
# The programs in programs/ pass with the stand-in for NVIDIA's driver. With `real` after the prefix, they use the machine's own.
# Takes the prefix, and runs in an empty folder.
set -eu
prefix=$1 driver=${2:-stand-in}
here=$(dirname "$0")
strict='-Wall -Wextra -Werror -Wno-unused-parameter'
run() { timeout -k 5 120 "$prefix/bin/mpiexec" "$@" || { echo "failed: mpiexec $*" && exit 1; }; }

if [ "$driver" != real ]; then
    cc -O2 $strict -shared -fPIC -Wl,-soname,libcuda.so.1 "$here"/driver/*.c -o libcuda.so.1 -pthread -lm
    export LD_LIBRARY_PATH="$PWD${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
fi
for source in "$here"/programs/*.c; do
    program=$(basename "$source" .c)
    "$prefix/bin/mpicc" -O1 -g $strict -I"$here/.." "$source" -o "$program" -pthread -ldl
    for ranks in $(sed -n 's|^// ranks: ||p' "$source"); do run -n "$ranks" "./$program"; done
done
if command -v gfortran >/dev/null; then
    "$prefix/bin/mpicc" $strict -I"$here/.." -c "$here/programs/sections/memory.c"
    "$prefix/bin/mpifort" -Wall -Werror "$here/programs/sections/sections.f90" memory.o -o sections -ldl
    run -n 2 ./sections
fi
[ "$driver" != real ] || exit 0

run -n 2 -genv FERRY_TRANSPORT tcp ./messages through-the-host
(export FERRY_PRETEND_MACHINE=sockets=2,cores=4 && run -n 3 ./collectives)
run -n 2 ./datatypes without-compiler
if timeout -k 5 120 "$prefix/bin/mpiexec" -n 2 ./contexts cuMemcpyAsync 2>errors; then exit 1; fi
grep -q "cuMemcpyAsync failed: CUDA_ERROR_LAUNCH_FAILED" errors

seen() { run "$@" sh -c 'echo "$PMI_RANK:$CUDA_VISIBLE_DEVICES"' | sort | xargs; }
unset CUDA_VISIBLE_DEVICES
[ "$(seen -n 3 --gpus-per-rank 1)" = '0:0 1:1 2:0' ]
[ "$(seen -n 2 -gpus-per-proc 2 -genv CUDA_VISIBLE_DEVICES 5,3)" = '0:5,3 1:5,3' ]
if "$prefix/bin/mpiexec" --gpus-per-rank 3 true 2>errors; then exit 1; fi
grep -q 'too few GPUs on .*: there are only 2' errors
"$prefix/bin/ferry" info | grep -q 'GPUs  *Stand-in 0, Stand-in 1'
