# Calls the function that is registered for the line's command, as readline would.
command=${2%% *}
source "$1/bash-completion/completions/$command"
read -r _ _ function _ <<< "$(complete -p "$command")"
COMP_LINE=$2 COMP_POINT=${#2}
"$function" "$command" "${2##* }"
echo "${COMPREPLY[@]}"
