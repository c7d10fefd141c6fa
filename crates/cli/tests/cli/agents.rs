//! Jobs that span hosts, with a local shell in the place of ssh.

use crate::{Outcome, bash};

/// The stand-in greets as a login script might, and tells ranks their host in `HOSTNAME`.
pub fn with_hosts(script: &str) -> Outcome {
    bash(&format!(
        r#"printf '#!/bin/sh\necho Welcome; cd /; exec env -i HOSTNAME=$1 /bin/sh -c "$2"' > login
        chmod +x login; export FERRY_SSH=$PREFIX/login; {script}"#
    ))
}

#[test]
fn ranks_get_their_places_and_mpiexecs_setting() {
    with_hosts(
        r#"echo "-host n-a,n-b:2 -env B 2 sh -c 'echo \$HOSTNAME \$MPI_LOCALRANKID \$A\$B \$(pwd)'" > job
        A=1 HOSTNAME=here mpiexec -l -configfile job | sort"#,
    )
    .prints("[0] n-a 0 12 PREFIX\n[1] n-b 0 12 PREFIX\n[2] n-b 1 12 PREFIX\n");
}

#[test]
fn pmi_passes_through_agents() {
    with_hosts(
        r#"mpiexec -host n-a,n-b -n 3 bash -c 'init; pmi cmd=put key=k$PMI_RANK value=v; pmi cmd=barrier_in
        pmi cmd=get key=k1; pmi cmd=get key=PMI_process_mapping; finalize' | sort | uniq -c | grep -c '3 .*rc=0'"#,
    )
    .prints("4\n");
}

#[test]
fn ferrys_own_path_stays_text() {
    with_hosts(r#"cp -a bin "it's \$(a) b"; "./it's \$(a) b/mpiexec" -host n-a echo fine"#).prints("fine\n");
}

#[test]
fn a_stalled_reader_delays_no_ending() {
    with_hosts(
        r#"mpiexec -host n-a sh -c 'echo $$ > pid; exec yes' : -host n-b bash -c 'await test -s pid; kill -9 $$' |
        (await test -s pid; await gone $(cat pid); cat > /dev/null); exit ${PIPESTATUS[0]}"#,
    )
    .says(137, &["rank 1 on n-b"]);
}

#[test]
fn a_failed_agent_is_named() {
    with_hosts("mpiexec -launcher-exec false -host n-a true").says(1, &["cannot start an agent on n-a"]);
    with_hosts("mpiexec -host n-a:2 sh -c 'kill -9 $PPID; sleep 99' 2>&1 | grep -c 'lost host n-a with ranks 0-1'")
        .prints("1\n");
}

#[test]
fn every_agent_sends_its_ranks_records() {
    with_hosts("mpiexec --profile -host n-a,n-b true").says(0, &["no rank called MPI"]);
}
