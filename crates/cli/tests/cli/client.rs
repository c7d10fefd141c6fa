//! The PMI client under mpiexec. The ranks are this test program, running `rank_program`.

use std::process::Command;

use ferry_pmi::Client;

use crate::Outcome;
use crate::agents::with_hosts;

/// In `script`, `./rank` is an MPI program, which reports on standard output.
fn with_rank(script: &str) -> Outcome {
    with_hosts(&format!(
        r#"printf '#!/bin/bash\nexec "$TEST_PROGRAM" --ignored --nocapture rank_program 2>&1 > /dev/null' > rank
        chmod +x rank; {script}"#
    ))
}

#[test]
#[ignore = "the other tests run it as a rank"]
fn rank_program() {
    let (facts, info) = (ferry_pmi::launch_facts(), ferry_pmi::env_info());
    let (mut client, job) = match Client::connect() {
        Ok(Some(joined)) => joined,
        Ok(None) => return eprintln!("alone {facts:?} {info:?}"),
        Err(error) => return eprintln!("{error}"),
    };
    assert_eq!(facts, Some((job.rank, job.size)));
    let segment = rustix::fs::fstat(&job.segment).unwrap().st_ino;
    let shared = format!("{}-{}-{segment}", job.id, job.secret);
    client.put(&format!("from{}", job.rank), &shared).unwrap();
    assert!(client.put("key", "two words").is_err());
    client.barrier().unwrap();
    let next = (job.rank + 1) % job.size;
    assert_eq!(client.get(next, &format!("from{next}")).unwrap(), Some(shared));
    assert_eq!(client.get(0, "absent").unwrap(), None);
    let maxprocs = &info.iter().find(|(key, _)| key == "maxprocs").unwrap().1;
    eprintln!("{}/{} {:?} {:?} {maxprocs}", job.rank, job.size, job.appnum, job.universe_size);
    client.finalize().unwrap();
    drop((client, job));
    if let Ok(child) = std::env::var("CHILD") {
        Command::new("bash").args(["-c", &child]).env_remove("CHILD").stdout(std::io::stderr()).status().unwrap();
    }
}

#[test]
fn ranks_share_an_id_a_segment_and_values() {
    with_rank("mpiexec -usize 5 -n 2 ./rank : sh -c 'exec 3>&1 4>&1 9>&1; ./rank; true' | sort")
        .prints("0/3 Some(0) Some(5) 2\n1/3 Some(0) Some(5) 2\n2/3 Some(1) Some(5) 1\n");
}

#[test]
fn another_launcher_is_asked_for_the_same_facts() {
    with_rank("mpiexec -usize 5 -n 2 env -u FERRY_JOB ./rank | sort")
        .prints("0/2 Some(0) Some(5) 2\n1/2 Some(0) Some(5) 2\n");
}

#[test]
fn a_ranks_child_is_a_job_of_its_own() {
    with_rank(r#"CHILD='./rank; eval "./rank $PMI_FD< /dev/null"' mpiexec -usize 5 sh -c './rank; true'"#)
        .prints("0/1 Some(0) Some(5) 1\nalone None []\nalone None []\n");
    with_rank("./rank").prints("alone None []\n");
}

/// `./closing` runs `./rank` with no descriptor but the standard ones, and stays as its parent.
const CLOSING: &str = r#"printf '%s\n' '#!/bin/bash' '(for fd in {3..40}; do eval "exec $fd>&-"; done; exec ./rank); true' > closing
    chmod +x closing"#;

#[test]
fn a_rank_joins_without_its_descriptors_and_runs_programs_in_turn() {
    for hosts in ["", "-host n-a:2"] {
        let script = "./closing; ./rank; ./closing' : sh -c './rank; ./rank; exec ./closing";
        with_rank(&format!("{CLOSING}; mpiexec -usize 5 -n 1 {hosts} sh -c '{script}' | sort | uniq -c | xargs"))
            .prints("3 0/2 Some(0) Some(5) 1 3 1/2 Some(1) Some(5) 1\n");
    }
    with_rank(&format!("{CLOSING}; CHILD=./rank mpiexec -usize 5 ./closing"))
        .prints("0/1 Some(0) Some(5) 1\nalone None []\n");
}

#[test]
fn a_process_that_cannot_take_its_rank_says_why() {
    for (script, fact) in [
        (r#"mpiexec bash -c 'FERRY_JOB=${FERRY_JOB%%,*},1,${FERRY_JOB#*,*,} ./closing'"#, "cannot be called"),
        ("mpiexec env > saved; env $(grep -e ^PMI_ -e ^FERRY_JOB saved) ./rank", "cannot be called"),
        (
            "mpiexec bash -c 'init; env > new; mv new saved; await test -e over; finalize' & await test -s saved
            env $(grep -e ^PMI_ -e ^FERRY_JOB saved) ./rank; touch over; wait",
            "another process",
        ),
        ("mpiexec -n 2 env -i TEST_PROGRAM=$TEST_PROGRAM ./rank", "one of 2 ranks"),
        ("SLURM_STEP_NUM_TASKS=4 ./rank", "SLURM_STEP_NUM_TASKS=4"),
    ] {
        let outcome = with_rank(&format!("{CLOSING}; {script}"));
        assert!(outcome.stdout.contains(fact), "{script}: {outcome:?}");
    }
}
