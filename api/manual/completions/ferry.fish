# Completes ferry, mpiexec and mpirun. fish loads a copy of this for each, and the first does it all.
functions -q __ferry_option; and return

# Whether the cursor is at one of these: "program", which includes options, an option's "operand", or an "argument".
function __ferry_is_at
    set -l place program
    set -l operands 0
    for word in (commandline -opc)[2..]
        if test $operands -gt 0
            set operands (math $operands - 1)
        else if test $word = :
            set place program
        else if test $place = argument; or not string match -q -- '-*' $word
            set place argument
        else if set -l nth (contains -i -- (string trim -lc - -- $word) $__ferry_names)
            set operands $__ferry_counts[$nth]
        end
    end
    test $operands -gt 0; and set place operand
    contains $place $argv
end

# Takes the number of operands, -l or -o, the name, and further arguments for complete.
function __ferry_option
    set -ga __ferry_counts $argv[1]
    set -ga __ferry_names $argv[3]
    complete -c mpiexec -c mpirun -n '__ferry_is_at program operand' $argv[2..]
end

@OPTIONS@
complete -c mpiexec -c mpirun -n '__ferry_is_at program' -a '(__fish_complete_command)'

@COMMANDS@
complete -c ferry -n '__fish_seen_subcommand_from mpiexec mpirun' -xa '(__fish_complete_subcommand)'
