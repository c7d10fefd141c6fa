#!/bin/sh
# --check reports each fault with its source lines, on every route, and says nothing of a correct program.
set -eu
here=$(dirname "$0")
for program in faults ordered; do "$1/bin/mpicc" -g -Wall -Werror -I"$here/.." "$here/check/$program.c" -o $program; done
mpiexec="timeout -k 5 60 $1/bin/mpiexec --check -n 3"
fail() { echo "$*"; cat report; exit 1; }

# Takes a case, the text of its report, and the program's further arguments.
try() {
    name=$1 text=$2 ending=failure
    shift 2
    $mpiexec ./faults "$name" "$@" 2>report && ending=warning
    case $text in warning:*) wanted=warning ;; *) wanted=failure ;; esac
    [ $ending = $wanted ] && grep -qF -- "$text" report || fail "$name: expected a $wanted with: $text"
    for line in $(awk -v name="\"$name\"" '/CASE\(/ { is = index($0, name) } is && /named \*/ { print NR }' "$here/check/faults.c"); do
        grep -q "faults.c:$line)" report || fail "$name: expected line $line"
    done
}

sed -n 's/^ *CASE("\([^"]*\)", "\(.*\)") {$/\1 \2/p' "$here/check/faults.c" >cases
[ "$(wc -l <cases)" -gt 20 ]
while read -r name text <&3; do
    (case $name in *first-stores) export FERRY_CHECK_STRICT=on ;; esac; try "$name" "$text")
    case $name in race*) try "$name" "$text" allocated ;; esac
done 3<cases
(export FERRY_TRANSPORT=tcp; try race-with-a-store "stores to them")

for setting in FERRY_TRANSPORT=auto FERRY_TRANSPORT=tcp; do
    for flavor in "" allocated; do
        env $setting $mpiexec ./ordered $flavor 2>report && [ ! -s report ] || fail "ordered $flavor with $setting"
    done
done
FERRY_CHECK_STRICT=on $mpiexec ./ordered 2>report && [ "$(grep -c 'warning: a receive from any' report)" = 1 ] ||
    fail "expected one warning of wildcards"
