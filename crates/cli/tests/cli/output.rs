//! How the ranks' output reaches the user.

use crate::bash;

#[test]
fn lines_written_in_halves_stay_whole() {
    bash(
        r#"mpiexec -n 4 bash -c 'for i in {1..500}; do printf $PMI_RANK; echo $PMI_RANK; done' | sort | uniq -c | xargs"#,
    )
    .prints("500 00 500 11 500 22 500 33\n");
}

#[test]
fn lines_longer_than_any_buffer_stay_whole() {
    bash(r#"mpiexec -n 3 sh -c 'printf "%01000000d\n" 0 | tr 0 $PMI_RANK' | tr -s 012 | sort"#).prints("0\n1\n2\n");
}

#[test]
fn binary_output_is_unchanged() {
    bash("head -c 3000000 /dev/urandom > data; mpiexec cat data : true | cmp - data && echo same").prints("same\n");
}

#[test]
fn a_prompt_appears_before_its_line_ends() {
    bash(r#"mpiexec -l bash -c 'printf "name? "; await grep -q name out; printf done' > out; cat out"#)
        .prints("[0] name? done\n");
}

#[test]
fn an_unfinished_line_does_not_hold_others_up_for_ever() {
    bash(
        r#"touch out; mpiexec -l bash -c 'printf a; await grep -q b out; echo c' \
            : bash -c 'await grep -q a out; echo b' > out; cat out"#,
    )
    .prints("[0] a\n[1] b\n[0] c\n");
}

#[test]
fn a_closed_reader_ends_the_job() {
    bash("mpiexec -n 2 yes | head -1; echo ${PIPESTATUS[0]}").prints("y\n141\n");
}

#[test]
fn a_full_disk_is_reported() {
    bash("mpiexec echo a > /dev/full").says(1, &["standard output", "space"]);
}

#[test]
fn a_stalled_reader_does_not_keep_the_job_alive() {
    bash("mkfifo stalled; exec 3<> stalled; mpiexec --timeout 0.2 -n 2 yes > stalled; echo $?").prints("124\n");
}

#[test]
fn output_from_before_a_failure_is_delivered() {
    let outcome = bash("mpiexec sh -c 'seq 60000; kill -9 $$' | (sleep 0.2; tail -1)");
    assert_eq!(outcome.says(0, &["SIGKILL"]).stdout, "60000\n");
}

#[test]
fn patterns_name_labels_and_files() {
    bash("mpiexec -n 2 -prepend-pattern '%r%%r ' echo a | sort").prints("0%r a\n1%r a\n");
    bash(
        r#"echo old > err; mpiexec -n 2 -outfile-pattern out.%r -errfile-pattern err sh -c 'echo $PMI_RANK; echo e >&2'
        cat out.1 out.0 err"#,
    )
    .prints("1\n0\ne\ne\n");
    bash("mpiexec --merge-stderr-to-stdout sh -c 'echo e >&2'").prints("e\n");
    bash("mpiexec -n 2 -outfile-pattern absent/%r true").says(1, &["absent/0"]);
}
