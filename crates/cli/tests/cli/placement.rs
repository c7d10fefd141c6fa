//! Where ranks run, on pretended machines. The expected places follow Open MPI's and Hydra's manuals.

use crate::Outcome;
use crate::agents::with_hosts;

/// Two sockets of two NUMA nodes of two cores.
const SMALL: &str = "sockets=2,numa=4,cores=8";
/// The same, where core 0 has the processors 0 and 8.
const THREADED: &str = "sockets=2,numa=4,cores=8,threads=2";
const LARGE: &str = "sockets=2,numa=8,l3=16,cores=128";

/// `where OPTIONS` prints each rank's processors in rank order, after its host's last letter if that is another.
fn on(machine: &str, script: &str) -> Outcome {
    with_hosts(&format!(
        r#"export FERRY_PRETEND_MACHINE={machine}; unset HOSTNAME; set -o pipefail
        where() {{
            mpiexec "$@" /bin/sh -c 'case $HOSTNAME in n-?) h=${{HOSTNAME#n-}}; esac; echo $PMI_RANK $h$FERRY_PRETEND_CPUS' |
                sort -n | cut -d ' ' -f 2 | xargs -r
        }}
        {script}"#
    ))
}

#[track_caller]
fn check(machine: &str, cases: &[(&str, &str)]) {
    for (options, places) in cases {
        let Outcome { stdout, stderr, .. } = on(machine, &format!("where {options}"));
        assert_eq!((stdout.trim(), &*stderr), (*places, ""), "{options}");
    }
}

#[test]
fn by_default_ranks_share_out_whole_cores_while_those_suffice() {
    check(LARGE, &[("-n 1", "0-127"), ("-n 4", "0-31 32-63 64-95 96-127")]);
    let cases = [("-n 2", "0,3 1-2,4-5"), ("-n 6", "0 3 1 4 2 5"), ("-n 7", "0-5 0-5 0-5 0-5 0-5 0-5 0-5")];
    check("cores=3,threads=2", &cases);
}

#[test]
fn mapping_deals_ranks_to_parts_of_the_host() {
    check(
        SMALL,
        &[
            ("-n 4 --map-by core --bind-to core", "0 1 2 3"),
            ("-n 4 --map-by socket --bind-to socket", "0-3 4-7 0-3 4-7"),
            ("-n 3 --map-by Package", "0-3 4-7 0-3"),
            ("-n 5 --map-by socket --bind-to core", "0 4 1 5 2"),
            ("-n 5 --map-by numa", "0-1 2-3 4-5 6-7 0-1"),
            ("-n 5 --map-by core --bind-to socket", "0-3 0-3 0-3 0-3 4-7"),
            ("-n 3 --bind-to socket", "0-3 4-7 0-3"),
            ("-n 2 --map-by socket --bind-to none", "0-7 0-7"),
            ("--map-by ppr:2:socket", "0-3 0-3 4-7 4-7"),
            ("--npersocket 2 --bind-to core", "0 1 4 5"),
            ("-n 2 --map-by ppr:2:socket --bind-to core", "0 1"),
            ("--map-by ppr:2:socket --bind-to numa", "0-1 2-3 4-5 6-7"),
        ],
    );
    check(LARGE, &[("-n 3 --map-by L3", "0-7 8-15 16-23"), ("-n 3 --map-by l3cache --bind-to core", "0 8 16")]);
    check("cores=2", &[("-n 3 --map-by core:oversubscribe", "0-1 0-1 0-1"), ("-n 3 --bind-to core", "0 1 0")]);
}

#[test]
fn a_wide_rank_gets_neighbouring_cores() {
    check(
        SMALL,
        &[
            ("-n 4 --map-by slot:PE=2 --bind-to core", "0-1 2-3 4-5 6-7"),
            ("-n 2 --map-by core:PE=3", "0-2 3-5"),
            ("-n 4 --map-by socket:PE=2", "0-1 4-5 2-3 6-7"),
            ("--map-by ppr:1:socket:PE=3", "0-2 4-6"),
            ("-n 3 --cpus-per-rank 4", "0-3 4-7 0-3"),
            ("--cpus-per-rank 9", "0-7"),
        ],
    );
    check(LARGE, &[("-n 4 --map-by ppr:2:numa:pe=4,OVERSUBSCRIBE", "0-3 4-7 16-19 20-23")]);
    check(
        THREADED,
        &[("-n 2 --map-by slot:PE=2", "0-1,8-9 2-3,10-11"), ("-n 2 --map-by slot:PE=2:hwtcpus", "0,8 1,9")],
    );
}

#[test]
fn a_part_that_is_full_is_passed_over() {
    on(SMALL, "FERRY_PRETEND_CPUS=3-7 where -n 5 --map-by socket --bind-to core").prints("3 4 5 6 7\n");
}

#[test]
fn hydras_spellings() {
    check(
        THREADED,
        &[
            ("-n 3 -bind-to core:2", "0-1,8-9 2-3,10-11 4-5,12-13"),
            ("-n 5 -bind-to core -map-by core:2", "0,8 2,10 4,12 6,14 1,9"),
            ("-n 3 -bind-to hwthread", "0 8 1"),
            ("-n 3 -bind-to hwthread -map-by core", "0 1 2"),
            ("-n 3 -bind-to hwthread -map-by socket", "0 4 8"),
            ("-n 3 -bind-to rr", "0 1 2"),
            ("-n 4 -bind-to user:0+2,9-11,5", "0,2 9-11 5 0-15"),
        ],
    );
}

#[test]
fn ranking_orders_the_mapped_processes() {
    check(
        "sockets=2,cores=4",
        &[
            ("-n 4 --map-by socket --rank-by core", "0-1 0-1 2-3 2-3"),
            ("-n 3 --map-by socket --rank-by fill --bind-to core", "0 1 2"),
            ("-n 4 --rank-by socket", "0 2 1 3"),
            ("-H n-a,n-b --map-by ppr:2:socket --bind-to core --rank-by core", "a0 a1 a2 a3 b0 b1 b2 b3"),
            ("-H n-a,n-b --map-by ppr:2:socket --bind-to core --rank-by socket", "a0 a2 a1 a3 b0 b2 b1 b3"),
            ("-H n-a,n-b --map-by ppr:2:socket --bind-to core --rank-by socket:span", "a0 a2 b0 b2 a1 a3 b1 b3"),
            ("-H n-a,n-b --map-by ppr:2:socket --bind-to core --rank-by span", "a0 a2 b0 b2 a1 a3 b1 b3"),
            ("-H n-a,n-b --map-by ppr:1:socket --rank-by node", "a0-1 b0-1 a2-3 b2-3"),
            ("-H n-a:4,n-b:4 -n 4 --map-by socket:span", "a0-1 a2-3 b0-1 b2-3"),
        ],
    );
}

#[test]
fn a_set_of_cores_holds_every_rank() {
    check(
        SMALL,
        &[
            ("-n 2 --cpu-set 2,3,6", "2-3,6 2-3,6"),
            ("-n 3 --cpu-set 2-3,6 --bind-to core", "2 3 6"),
            ("-n 2 --cpu-set 2-5 --map-by socket", "2-3 4-5"),
            ("--cpu-set 4-7 --map-by ppr:1:numa", "4-5 6-7"),
            ("-n 2 --cpu-set 5 --bind-to none", "5 5"),
            ("-n 3 --map-by pe-list=6,2-3:ordered", "6 2 3"),
            ("-n 3 --cpu-list 0,5,2 --bind-to cpu-list:ordered", "0 5 2"),
        ],
    );
    check(THREADED, &[("--cpu-set 1", "1,9"), ("--cpu-set 1-2 --use-hwthread-cpus", "1,8")]);
    on(SMALL, "where --cpu-set 6-99999999999").says(2, &["core 99999999999", "is 7"]);
    on(SMALL, "where -bind-to user:8").says(2, &["processor 8", "0-7"]);
}

#[test]
fn a_rank_file_gives_hosts_and_cores() {
    let file = r"printf '\xef\xbb\xbf# three\r\nrank 1=n-b slot=0:0,1\r\n\r\nRANK 0 = +n0\tSLOT = 1:0-2 \r\n
        rank 2=n-a slots=1-2\nrank 3=n-b\nrank 4=n-b slot=0:3;1:*' > ranks";
    for option in ["-rf ranks", "--map-by rankfile:FILE=ranks"] {
        on(SMALL, &format!("{file}; where -H n-a,n-b {option}")).prints("a4-6 b0-1 a1-2 b0-7 b3-7\n");
    }
    let file = "echo rank 0=localhost slot=9 > ranks";
    on(THREADED, &format!("{file}; where -rf ranks --mca rmaps_rank_file_physical 1")).prints("1,9\n");
    on(THREADED, &format!("{file}; where -rf ranks")).says(2, &["core 9"]);
    on(SMALL, &format!("{file}; where -n 2 -rf ranks")).says(2, &["ranks has no line for rank 1"]);
    on(SMALL, &format!("{file}; {file}2; cat ranks2 >> ranks; where -rf ranks")).says(2, &["two lines for rank 0"]);
    on(SMALL, "echo rank 0=n-a slot=1 2 > ranks; where -rf ranks").says(2, &["ranks: line 1", "1 2"]);
}

#[test]
fn variables_and_parameters_stand_for_options() {
    let policy = "export OMPI_MCA_rmaps_base_mapping_policy=ppr:1:numa";
    on(SMALL, &format!("{policy}; where; where --map-by socket")).prints("0-1 2-3 4-5 6-7\n0-3\n");
    on(SMALL, "export HYDRA_BINDING=core; where -n 2; where -bind-to numa").prints("0 1\n0-1\n");
    on(SMALL, "where -n 2 --mca hwloc_base_binding_policy none").prints("0-7 0-7\n");
    on(SMALL, "PRTE_MCA_hwloc_default_binding_policy=gpu where").says(2, &["PRTE_MCA_hwloc_default_binding_policy"]);
}

#[test]
fn host_files_limit_and_choose() {
    let file = r"printf 'n-a slots=2 max_slots=2\nn-b max_slots=1\nn-c slots=2\n' > hosts";
    let hosts = |options: &str| on("cores=1", &format!("{file}; where -hostfile hosts {options}"));
    hosts("-n 7").prints("a0 a0 b0 c0 c0 c0 c0\n");
    hosts("-host n-c,+n1").prints("c0 c0 b0\n");
    hosts("-host n-d").says(2, &["n-d", "hosts lacks"]);
    hosts("-n 6 --nooversubscribe").says(2, &["rank 5", "--nooversubscribe"]);
    on("cores=2", "where -n 2 --nooversubscribe; where -n 3 --map-by :nooversubscribe").says(2, &["rank 2"]);
    on("cores=2", "where --nolocal").says(2, &["no other"]);
}

#[test]
fn ranks_get_open_mpis_variables() {
    with_hosts(
        r#"OMPI_COMM_WORLD_RANK=9 mpiexec -usize 7 -host n-a,n-b -n 3 bash -c \
        'eval echo \$OMPI_COMM_WORLD_{RANK,SIZE,LOCAL_RANK,LOCAL_SIZE,NODE_RANK} $OMPI_UNIVERSE_SIZE' | sort"#,
    )
    .prints("0 3 0 2 0 7\n1 3 0 1 0 7\n2 3 1 2 1 7\n");
}
