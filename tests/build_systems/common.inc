# What the scripts share. Each takes the prefix, and runs in an empty folder.
set -eu
installed=$1
project=$(dirname "$0")/project
unset CC CXX FC MPICC MPICXX MPIFC MPI_HOME LD_LIBRARY_PATH PKG_CONFIG_PATH

need() {
    for tool; do
        command -v "$tool" >/dev/null || { echo "skipped $0, for want of $tool" && exit 77; }
    done
}

# Sets $prefix to a copy of the install under this name, to show that nothing remembers where it was.
move_to() {
    prefix=$PWD/$1
    cp -a "$installed" "$prefix"
}

quietly() { timeout -k 5 300 "$@" >log 2>&1 || { cat log && echo "failed: $*" && exit 1; }; }

# Each program finds the moved library by itself, and its two ranks are one job.
check() {
    for program; do
        library=$(ldd "$program" | sed -n 's/.*libmpi_abi.so.1 => \(.*\) (0x.*/\1/p')
        [ "$library" -ef "$prefix/lib/libmpi_abi.so.1" ] || { echo "$program loads '$library'" && exit 1; }
        quietly "$prefix/bin/mpiexec" -n 2 "$program"
    done
}
