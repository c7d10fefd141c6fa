//! How the ranks' output reaches the user.

use crate::agents::with_hosts;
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

#[test]
fn open_mpis_options_give_each_rank_files() {
    let run = |options: &str| {
        with_hosts(&format!(
            "mpiexec {options} sh -c 'echo out; echo err >&2' 2>&1 | sort | xargs; grep -r . logs | LC_ALL=C sort | tail -2"
        ))
    };
    run("--output-filename logs/a:b").prints("err out\nlogs/a:b.1.0.err:err\nlogs/a:b.1.0.out:out\n");
    run("-n 10 -host n-a,n-b --output TAG,file=logs/a:NOCOPY")
        .prints("\nlogs/a.1.09.err:[9] err\nlogs/a.1.09.out:[9] out\n");
    run("--output dir=logs").prints("err out\nlogs/1/rank.0/stderr:err\nlogs/1/rank.0/stdout:out\n");
    run("--output-directory logs:nojobid,nocopy --output merge")
        .prints("\nlogs/rank.0/stdout:err\nlogs/rank.0/stdout:out\n");
    bash("ln -s /dev/full a.1.0.out; mpiexec --output file=a echo a").says(1, &["a.1.0.out", "space"]);
    bash("mpiexec --output xml true").says(2, &["--output", "xml"]);
}

#[test]
fn lines_get_time_stamps() {
    bash(r#"mpiexec -l --timestamp-output echo a | grep -Ec '^\[\w{3} \w{3} [ 0-9]{2} [0-9:]{8} [0-9]{4}\] \[0\] a$'"#)
        .prints("1\n");
    bash(
        r#"mpiexec -prepend-pattern '%t ' bash -c 'echo a; await test -s out; echo a' > out
        sort -u out | grep -Ec '^[0-9]+\.[0-9]{6} a$'"#,
    )
    .prints("2\n");
}
