//! How jobs end, and what they leave.

use crate::agents::with_hosts;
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
fn no_descendant_outlives_a_job_that_is_cut_short() {
    for ending in ["kill -9 $rank", "kill -9 $!", "kill -9 -$!", "kill -9 $supervisor"] {
        bash(&format!(
            r#"exec 2> /dev/null; set -m
            mpiexec bash -c 'setsid sleep 600 & echo $PPID $$ $! > pids; sleep 600' &
            await test -s pids; read supervisor rank daemon < pids
            await grep -q sleep /proc/$daemon/comm; {ending}
            await gone $rank; await gone $daemon; await gone $supervisor; echo clean"#
        ))
        .prints("clean\n");
    }
}

#[test]
fn a_filter_that_a_rank_left_running_is_awaited_and_named() {
    for hosts in ["", "-host n-a"] {
        let outcome = with_hosts(&format!(
            r#"touch said; mpiexec {hosts} bash -c 'exec > >(await grep -q waiting said; sort); echo b; echo a' 2> said
            echo $?; cat said >&2"#
        ));
        assert_eq!(outcome.says(0, &["waiting", "rank 0", "bash (process"]).stdout, "a\nb\n0\n");
    }
}

#[test]
fn the_wait_for_a_filter_can_be_ended() {
    bash("mpiexec --timeout 0.5 sh -c 'sleep 600 &'").says(124, &["time limit"]);
    bash("mpiexec sh -c 'sleep 600 & echo $$ > pid' & await test -s pid; await test ! -e /proc/$(< pid); kill $!; wait $!")
        .says(143, &["SIGTERM"]);
}

#[test]
fn what_a_rank_detached_is_left_alone() {
    for hosts in ["", "-host n-a,localhost"] {
        with_hosts(&format!(
            r#"mpiexec -n 2 {hosts} bash -c '(await test -e over; touch done$PMI_RANK) &> /dev/null &'
            touch over; await test -e done0 -a -e done1; echo finished"#
        ))
        .prints("finished\n");
    }
}

#[test]
fn survivors_may_tidy_up_even_under_a_script() {
    for hosts in ["", "-host n-a,n-b"] {
        let outcome = with_hosts(&format!(
            r#"echo 'trap "sleep 0.1; echo tidy; exit" TERM; init; touch up$PMI_RANK; await false' > tidy
            mpiexec --grace 50 {hosts} -n 1 bash tidy : bash -c 'bash tidy; true' \
                : bash -c 'init; await test -e up0 -a -e up1; exit 5'"#
        ));
        assert_eq!(outcome.says(5, &["rank 2"]).stdout, "tidy\ntidy\n");
    }
    bash(r#"mpiexec --grace 0.1 sh -c 'trap "" TERM; touch up; sleep 600' : bash -c 'await test -e up; kill -9 $$'"#)
        .says(137, &["rank 1"]);
}

#[test]
fn a_stop_signal_stops_the_ranks_and_their_children() {
    for hosts in ["", "-host n-a"] {
        with_hosts(&format!(
            r#"is_stopped() {{ grep -q '^State:.T' /proc/$1/status; }}
            mpiexec {hosts} bash -c '(await test -e go) & echo $$ $! > pids; wait; echo resumed' &
            await test -s pids; kill -TSTP $!
            for pid in $! $(< pids); do await is_stopped $pid; done
            touch go; kill -CONT $!; wait $!"#
        ))
        .prints("resumed\n");
    }
}
