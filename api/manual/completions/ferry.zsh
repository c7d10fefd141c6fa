#compdef ferry mpiexec mpirun

_ferry_mpiexec() {
    local -a options=(
@OPTIONS@
    )
    # After a lone colon, the next program begins.
    if compset -N :; then
        words=(mpiexec "${words[@]}")
        ((CURRENT++))
    fi
    _arguments "${options[@]}" '(-)1:program:_command_names -e' '*::argument:_normal'
}

_ferry() {
    local -a subcommands=(
@COMMANDS@
    )
    if [[ $service != ferry ]]; then
        _ferry_mpiexec
    elif ((CURRENT == 2)); then
        _describe command subcommands
    else
        compset -n 2
        case $words[1] in
            mpiexec | mpirun) _ferry_mpiexec ;;
            mpi*) _files ;;
        esac
    fi
}

_ferry "$@"
