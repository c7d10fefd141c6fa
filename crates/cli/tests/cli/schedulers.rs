//! Schedulers' allocations, as their variables and files describe them.

use crate::Outcome;
use crate::agents::with_hosts;

/// `hosts OPTIONS` prints the last letter of each rank's host.
fn allocated(script: &str) -> Outcome {
    with_hosts(&format!(
        r#"set -o pipefail; unset HOSTNAME
        hosts() {{ mpiexec -l "$@" /bin/sh -c 'echo ${{HOSTNAME:-here}}' | sort | grep -o '.$' | paste -s -d ''; }}
        {script}"#
    ))
}

#[test]
fn a_node_file_has_a_line_for_each_slot() {
    for variable in ["PBS_NODEFILE", "LSB_DJOB_HOSTFILE", "COBALT_NODEFILE", "LOADL_HOSTFILE"] {
        allocated(&format!(r"printf 'n-a\nn-a\nn-b\nn-b\n' > nodes; {variable}=nodes hosts")).prints("aabb\n");
    }
    allocated(
        r"printf 'n-a\r\nn-a\r\nn-b\r\nn-b' > nodes; export PBS_NODEFILE=nodes
        hosts -n 3; hosts -ppn 1; hosts --map-by node; hosts -host +n1; hosts -host n-c; hosts -rmk user",
    )
    .prints("aab\nab\nabab\nb\nc\ne\n");
    allocated("PBS_NODEFILE=absent mpiexec true").says(1, &["absent"]);
}

#[test]
fn lsf_and_grid_engine_give_counts() {
    allocated("LSB_MCPU_HOSTS='n-a 1 n-b 2 ' hosts; LSB_HOSTS='n-b n-a' hosts").prints("abb\nba\n");
    allocated("LSB_MCPU_HOSTS='n-a 1 n-b' mpiexec true").says(2, &["LSB_MCPU_HOSTS", "n-b"]);
    allocated(r"printf 'n-a 2 all.q@n-a UNDEFINED\nn-b 1 all.q@n-b 0,0:0,1\n' > pe; PE_HOSTFILE=pe hosts")
        .prints("aab\n");
}

#[test]
fn lsf_and_grid_engine_start_the_agents() {
    allocated(
        r#"unset FERRY_SSH; mkdir -p bin/arch; echo n-a 2 > pe
        printf '#!/bin/sh\nhost=$1; shift; exec "$PREFIX/login" $host "$*"' > bin/blaunch
        printf '#!/bin/sh\n[ $1 = -inherit ] && shift && exec blaunch "$@"' > bin/arch/qrsh
        chmod +x bin/blaunch bin/arch/qrsh
        LSF_BINDIR=$PREFIX/bin LSB_MCPU_HOSTS='n-b 2' hosts; SGE_ROOT=$PREFIX SGE_ARCH=arch PE_HOSTFILE=pe hosts"#,
    )
    .prints("bb\naa\n");
}

#[test]
fn an_agents_input_is_never_full() {
    // Like qrsh, this stand-in gives up when a write would block. It also keeps the agent from reading for a while.
    allocated(
        r#"cat > qrsh << 'END'
#!/usr/bin/env python3
import os, subprocess, sys
agent = subprocess.Popen("sleep 0.2; " + sys.argv[2], shell=True, stdin=subprocess.PIPE)
os.set_blocking(agent.stdin.fileno(), False)
while piece := os.read(0, 1 << 20):
    assert os.write(agent.stdin.fileno(), piece) == len(piece)
END
        chmod +x qrsh; seq 500000 | mpiexec -launcher-exec ./qrsh -host n-a wc -l"#,
    )
    .prints("500000\n");
}

#[test]
fn wide_ranks_move_on_when_a_hosts_cores_run_out() {
    allocated(
        "export FERRY_PRETEND_MACHINE=cores=4 LSB_MCPU_HOSTS='localhost 4 n-b 4'
        hosts -n 4 --map-by slot:PE=2; hosts --map-by slot:PE=4",
    )
    .prints("eebb\neb\n");
}
