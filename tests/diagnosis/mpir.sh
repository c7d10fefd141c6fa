#!/bin/sh
# A debugger finds the ranks by the MPIR table, whether it starts mpiexec or attaches to it, and so does ferry status.
set -eu
command -v gdb >/dev/null || exit 77
cat >waits.c <<'END'
#include <mpi.h>
#include <stdio.h>
#include <unistd.h>
int main(void) {
    int rank;
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    FILE *file = fopen("running", "a");
    fprintf(file, "rank %d is %d\n", rank, getpid()), fclose(file);
    while (access("over", F_OK) != 0) usleep(1000);
    return MPI_Finalize();
}
END
"$1/bin/mpicc" waits.c -o waits
cat >table <<'END'
set language c
set $rank = 0
while $rank < MPIR_proctable_size
  set $row = (MPIR_PROCDESC *)&MPIR_proctable[$rank]
  printf "rank %d is %d on %s in %s\n", $rank, $row->pid, $row->host_name, $row->executable_name
  set $rank = $rank + 1
end
printf "state %d\n", MPIR_debug_state
END
gdb='timeout -k 5 100 gdb -nx -batch'
job="-n 1 ./waits : -n 1 sh -c './waits;true'"
trap '[ $? = 0 ] || cat said' EXIT
check() {
    sort running >expected
    [ "$(wc -l <expected)" = 2 ] && grep -q '^state 1' said && grep -q "^rank 0 .* in $PWD/waits" said || exit 1
    sed -n "s/ on $(uname -n) in .*//p" said | cmp - expected
}

touch over
$gdb -ex 'set language c' -ex "starti $job" -ex 'set var MPIR_being_debugged = 1' -ex 'break MPIR_Breakpoint' \
    -ex continue -x table -ex 'shell sleep 0.3; test -e running || echo held' -ex continue "$1/bin/mpiexec" >said 2>&1
check
grep -q '^held' said
grep -q 'exited normally' said

rm over && : >running
eval "exec $1/bin/mpiexec --timeout 100 $job" &
until [ "$(wc -l <running)" = 2 ]; do kill -0 $! && sleep 0.01 || exit 1; done
$gdb -p $! -x table >said 2>&1
"$1/bin/ferry" status $! >status
touch over && wait $!
check
grep -qx "  on $(uname -n): ranks 0-1, processes $(cut -d ' ' -f 4 expected | xargs)" status
