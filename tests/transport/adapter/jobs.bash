# What ../fabric.sh and ../ucx.sh have in common. They set prefix and tests.
for source in transport/tcp transport/adapter/scenes transport/adapter/long failure/last_words rma/routes rma/single_elements; do
    "$prefix/bin/mpicc" -Wall -Werror -I"$tests" "$tests/$source.c" -o "${source##*/}"
done

run() {
    status=0
    timeout -k 5 60 "$prefix/bin/mpiexec" "$@" >output 2>&1 || status=$?
}

# Takes the exit status, some text of the output, and the arguments of mpiexec. With no text, there must be no output.
expect() {
    wanted=$1 text=$2
    shift 2
    run "$@"
    case $status:$(cat output) in
    "$wanted":*"$text"*) [ -n "$text" ] || [ "$wanted" != 0 ] || [ ! -s output ] && return ;;
    esac
    echo "${FI_PROVIDER-}${UCX_TLS-}: $*: expected status $wanted and '$text', got $status:"
    cat output
    exit 1
}

skip_without_library() {
    if grep -q 'cannot be loaded' output; then
        echo "$0: skipped, for want of the library"
        exit 77
    fi
}

move_data() {
    rm -f arrived fetched
    expect 0 '' -n 3 ./tcp
    expect 0 '' -n 3 ./scenes sessions
    expect 0 '' -x FERRY_BACKGROUND_PROGRESS=off -n 2 ./long
}

use_windows() {
    expect 0 '' -n 2 ./routes
    expect 0 '' -n 3 ./single_elements by-adapters
}

# Takes the library's name in messages.
end_in_each_way() {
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
    expect 1 "$1: no receipt for 2s" -n 2 ./scenes stop
    grep -q 'lost rank 1 on' output
}
