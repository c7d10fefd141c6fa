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
run -n 2 -genv FERRY_GPU_DIRECT off ./messages through-the-host
run -n 2 -genv FERRY_TRANSPORT tcp ./windows
(export FERRY_PRETEND_MACHINE=sockets=2,cores=4 && run -n 3 ./collectives)
run -n 2 ./datatypes without-compiler
run -n 2 --check ./windows
run -n 2 --check ./collectives
if timeout -k 5 120 "$prefix/bin/mpiexec" -n 2 ./contexts cuMemcpyAsync 2>errors; then exit 1; fi
grep -q "cuMemcpyAsync failed: CUDA_ERROR_LAUNCH_FAILED" errors

# Takes the library, the variable that names its file, and the compiler's flags for its wrapper.
through() (
    library=$1 variable=$2 && shift 2
    cc $strict -shared -fPIC "$here/network/$library.c" -o "$library.so" libcuda.so.1 -Wl,--no-as-needed "$@" -ldl
    export FERRY_TRANSPORT="$library" "$variable=$PWD/$library.so" FI_PROVIDER=sockets FI_SOCKETS_PE_WAITTIME=0 UCX_TLS=posix,cma
    run -n 2 ./messages handed-over
    [ "$(sort -u handed-over | xargs)" = 'receive send' ] && rm handed-over
)
has() { echo "#include <$1>" | cc -E - >/dev/null 2>&1; }
if has rdma/fabric.h; then through fabric FERRY_FABRIC_LIBRARY -Wl,--version-script="$here/network/fabric.map" -lfabric; fi
if has ucp/api/ucp.h; then through ucx FERRY_UCX_LIBRARY -lucp -lucs; fi

seen() { run "$@" sh -c 'echo "$PMI_RANK:$CUDA_VISIBLE_DEVICES"' | sort | xargs; }
unset CUDA_VISIBLE_DEVICES
[ "$(seen -n 3 --gpus-per-rank 1)" = '0:0 1:1 2:0' ]
[ "$(seen -n 2 -gpus-per-proc 2 -genv CUDA_VISIBLE_DEVICES 5,3)" = '0:5,3 1:5,3' ]
if "$prefix/bin/mpiexec" --gpus-per-rank 3 true 2>errors; then exit 1; fi
grep -q 'too few GPUs on .*: there are only 2' errors
"$prefix/bin/ferry" info | grep -q 'GPUs  *Stand-in 0, Stand-in 1'
