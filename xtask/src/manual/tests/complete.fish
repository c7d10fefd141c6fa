set fish_complete_path $argv[1]/fish/vendor_completions.d
# fish loads completions only for commands that exist.
function (string split -f 1 ' ' $argv[2]); end
complete -C $argv[2] | string split -f 1 \t
true
