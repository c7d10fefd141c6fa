# Completes ferry, mpiexec and mpirun.

# Offers what an operand can be: "=" and its choices, or an action of compgen.
_ferry_offer() {
    if [[ $1 == =* ]]; then
        local choices=${1#=}
        mapfile -t COMPREPLY < <(compgen -W "${choices//,/ }" -- "$current")
    else
        compopt -o filenames 2> /dev/null
        mapfile -t COMPREPLY < <(compgen -A "$1" -- "$current")
    fi
}

# Takes the words between mpiexec and the one that is being typed.
_ferry_mpiexec() {
    local -A options=(
@OPTIONS@
    )
    local word name operands=() in_program=
    for word; do
        name=${word#-}
        name=${name#-}
        if ((${#operands[@]})); then
            operands=("${operands[@]:1}")
        elif [[ $word == : ]]; then
            in_program=
        elif [[ $in_program || $word != -* ]]; then
            in_program=yes
        else
            read -ra operands <<< "${options[-$name]-${options[--$name]-}}"
        fi
    done
    if ((${#operands[@]})); then
        _ferry_offer "${operands[0]}"
    elif [[ $in_program ]]; then
        compopt -o default 2> /dev/null
    elif [[ $current == -* ]]; then
        _ferry_offer "=${!options[*]}"
        # Each also takes the other number of dashes.
        local listed=("${!options[@]}")
        ((${#COMPREPLY[@]})) || _ferry_offer "=${listed[*]/#/-} ${listed[*]#-}"
    else
        _ferry_offer command
    fi
}

_ferry() {
    local commands=(
@COMMANDS@
    )
    # COMP_WORDS would also be split at each ":" and "=".
    local line=${COMP_LINE:0:COMP_POINT} current=$2 words typed
    read -ra words <<< "$line"
    if [[ $line != *[[:space:]] ]]; then
        typed=${words[-1]}
        unset 'words[-1]'
        [[ $typed == -*=* ]] && words+=("${typed%%=*}")
    fi
    COMPREPLY=()
    [[ ${1##*/} == ferry ]] && words=("${words[@]:1}")
    case ${words[0]-} in
        '') _ferry_offer "=${commands[*]}" ;;
        *mpiexec | *mpirun) _ferry_mpiexec "${words[@]:1}" ;;
        mpi*) compopt -o default 2> /dev/null ;;
    esac
    return 0
}

complete -F _ferry ferry mpiexec mpirun
