//! How jobs end, and what they leave.

use crate::bash;

/// Rank 1 runs `fault` while rank 0 would wait for ever.
fn with_fault(fault: &str) -> crate::Outcome {
    bash(&format!("ulimit -c 0; mpiexec bash -c 'init; sleep 600' : bash -c '{fault}'"))
}

#[test]
fn a_failing_rank_ends_the_job_and_is_named() {
    let host = rustix::system::uname().nodename().to_string_lossy().into_owned();
    with_fault("init; kill -SEGV $$").says(139, &["rank 1", &host, "SIGSEGV"]);
    with_fault("init").says(1, &["rank 1", "MPI_Finalize"]);
    with_fault("init; exit 7").says(7, &["rank 1", "MPI_Finalize"]);
    with_fault("true").says(1, &["rank 1", "MPI_Init"]);
    with_fault("init; init").says(1, &["rank 1", "second"]);
    with_fault("pmi cmd=dance").says(1, &["rank 1", "dance"]);
    with_fault("printf %9999d 0 >&$PMI_FD; sleep 600").says(1, &["rank 1", "4096"]);
}

#[test]
fn a_barrier_that_cannot_complete_ends_the_job() {
    bash("mpiexec bash -c 'init; pmi cmd=barrier_in' : bash -c 'init; finalize'").says(1, &["rank 1", "barrier"]);
}

#[test]
fn abort_gives_its_code_and_adds_no_message() {
    with_fault("init; echo reason >&2; pmi cmd=abort exitcode=43").says(43, &["reason"]);
    with_fault("init; echo reason >&2; pmi cmd=abort exitcode=512").says(1, &["reason"]);
}

#[test]
fn a_failure_after_finalize_lets_the_others_finish() {
    bash(
        r#"mpiexec bash -c 'init; finalize; echo $$ > pid; exit 42' \
            : bash -c 'init; finalize; await test -s pid; await test ! -e /proc/$(< pid); echo late; exit 3'; echo $?"#,
    )
    .prints("late\n42\n");
}

#[test]
fn signals_are_passed_on() {
    bash(
        r#"mpiexec bash -c 'trap "touch noted" USR1; trap "echo saved; exit" TERM; touch up; await false' &
        await test -e up; kill -USR1 $!; await test -e noted; kill -TERM $!; wait"#,
    )
    .prints("saved\n");
    bash("mpiexec -n 2 sh -c 'touch up; exec sleep 600' & await test -e up; kill $!; wait $!").says(143, &["SIGTERM"]);
}

#[test]
fn a_rank_that_ignores_the_signal_is_killed() {
    bash(r#"mpiexec --grace 0.1 sh -c 'trap "" TERM; touch up; sleep 600' & await test -e up; kill $!; wait $!"#)
        .says(143, &["SIGTERM", "--grace"]);
}

#[test]
fn no_descendant_outlives_the_job() {
    for ending in ["touch finish", "kill -9 $!", "kill -9 -$!", "kill -9 $supervisor"] {
        bash(&format!(
            r#"exec 2> /dev/null; set -m
            mpiexec bash -c 'setsid sleep 600 & echo $PPID $$ $! > pids; await test -e finish' &
            await test -s pids; read supervisor rank daemon < pids
            await grep -q sleep /proc/$daemon/comm; {ending}
            await gone $rank; await gone $daemon; await gone $supervisor; echo clean"#
        ))
        .prints("clean\n");
    }
}

#[test]
fn a_filter_that_a_rank_left_running_may_finish() {
    bash("mpiexec bash -c 'exec > >(sort); echo b; echo a'").prints("a\nb\n");
}
