//! What ranks start with.

use crate::agents::with_hosts;
use crate::bash;

#[test]
fn programs_get_their_own_ranks_folders_and_variables() {
    bash(
        r#"mkdir sub; show='echo $PMI_RANK/$PMI_SIZE $(pwd -P) $A $B $C'
        A=a C=c mpirun -genv B job -x C -np 2 -env B own sh -c "$show" : -wdir sub -envnone sh -c "$show" | sort"#,
    )
    .prints("0/3 PREFIX a own c\n1/3 PREFIX a own c\n2/3 PREFIX/sub job c\n");
}

#[test]
fn a_configuration_file_stands_for_the_command_line() {
    bash(r#"printf '# job\n-n 2 echo "a  b"\necho c\n' > job; ferry mpiexec -configfile job -l | sort"#)
        .prints("[0] a  b\n[1] a  b\n[2] c\n");
    bash("echo -configfile job > job; mpiexec -configfile job").says(2, &["itself"]);
}

#[test]
fn a_script_in_the_working_directory_is_found() {
    bash("echo 'echo found' > my-job; chmod +x my-job; mpiexec my-job").prints("found\n");
}

#[test]
fn what_cannot_start_gives_one_message_and_no_rank() {
    assert_eq!(bash("mpiexec echo started : -n 4 ./absent").says(127, &["./absent"]).stdout, "");
    bash("touch data; mpiexec -n 4 ./data").says(126, &["./data"]);
    bash("echo '#!/absent' > script; chmod +x script; mpiexec -n 4 ./script").says(127, &["script", "interpreter"]);
    bash("mpiexec -n 4 -wdir nowhere true").says(1, &["nowhere"]);
}

#[test]
fn options_without_effect_are_mentioned_once() {
    bash("mpiexec --oversubscribe --allow-run-as-root -host localhost:2 echo a").prints("a\na\n");
    bash("mpiexec -n 2 --mca btl self --tune file true").says(0, &["--mca btl self", "--tune file"]);
}

#[test]
fn bad_settings_are_mentioned_once() {
    bash("FERRY_EAGRE_LIMIT=1 mpiexec -n 3 true").says(0, &["FERRY_EAGRE_LIMIT", "FERRY_EAGER_LIMIT"]);
    bash("mpiexec -n 3 -x FERRY_TRANSPORT=udp true").says(0, &["udp", "auto or tcp or fabric or ucx"]);
}

#[test]
fn the_bindings_that_are_reported_are_those_in_force() {
    bash(
        r#"mpiexec --bind-to hwthread --report-bindings grep Cpus_allowed_list /proc/self/status > mask 2> said
        grep -c "rank 0 on .* \[$(cut -f 2 mask)\]" said"#,
    )
    .prints("1\n");
    bash("mpiexec --bind-to none --display-map true").says(0, &["rank 0", "not bound"]);
    bash("mpiexec -n 3 --bind-to socket echo a").prints("a\na\na\n");
}

#[test]
fn hydras_variable_names_the_hosts() {
    bash("echo localhost:2 > hosts; HYDRA_HOST_FILE=hosts mpiexec echo a").prints("a\na\n");
}

#[test]
fn one_rank_reads_standard_input() {
    bash("seq 100000 | mpiexec -l -n 2 wc -l | sort").prints("[0] 100000\n[1] 0\n");
    bash("echo a | mpiexec -l -n 2 --stdin 1 cat").prints("[1] a\n");
}

#[test]
fn several_ranks_read_all_of_standard_input() {
    for hosts in ["", "-host n-a:2,n-b"] {
        let counts =
            |option| with_hosts(&format!("seq 300000 | mpiexec -l -n 3 {hosts} {option} wc -l | sort | xargs"));
        counts("--stdin ALL").prints("[0] 300000 [1] 300000 [2] 300000\n");
        counts("-s 1-2").prints("[0] 0 [1] 300000 [2] 300000\n");
    }
    bash("seq 300000 | mpiexec -s all sh -c 'wc -l; touch read' : bash -c 'await test -e read'").prints("300000\n");
    bash("mkfifo silent; mpiexec -n 2 -s all echo a 0<> silent").prints("a\na\n");
    bash("mpiexec -n 2 --stdin 0,2 true").says(2, &["rank 2"]);
    bash("mpiexec -n 2 -s ./program").says(2, &["-s", "./program"]);
}

#[test]
fn ranks_get_distinct_processors_only_if_there_are_enough() {
    bash(
        r#"masks() { mpiexec "$@" grep Cpus_allowed: /proc/self/status | sort -u | wc -l; }
        n=$(env -u OMP_NUM_THREADS nproc)
        echo $(($(masks -n $n) == n)) $(masks -n $n --bind-to none) $(masks -n $((n + 1)))"#,
    )
    .prints("1 1 1\n");
}

#[test]
fn the_limit_on_open_files_is_raised_for_mpiexec_alone() {
    bash("ulimit -Sn 64; mpiexec -n 256 sh -c 'ulimit -n' | uniq -c | xargs").prints("256 64\n");
    bash("ulimit -n 64; mpiexec -n 16 echo | wc -l").prints("16\n");
    bash("ulimit -n 64; mpiexec -n 17 true").says(1, &["open files", "64"]);
}

#[test]
fn the_pmi_server_answers_every_request() {
    bash(
        r#"mpiexec -usize 9 bash -c 'init; pmi cmd=put key=k value=v; pmi cmd=barrier_in; finalize' : bash -c '
            init; pmi cmd=barrier_in; pmi cmd=get key=k; pmi cmd=get key=absent; pmi cmd=get key=PMI_process_mapping
            pmi cmd=get_appnum; pmi cmd=get_universe_size; pmi cmd=get_maxes; finalize' | LC_ALL=C sort"#,
    )
    .prints(
        "cmd=appnum rc=0 appnum=1\ncmd=barrier_out rc=0\ncmd=barrier_out rc=0\n\
         cmd=get_result rc=-1 msg=key_not_found\ncmd=get_result rc=0 value=(vector,(0,1,2))\n\
         cmd=get_result rc=0 value=v\ncmd=maxes rc=0 kvsname_max=256 keylen_max=64 vallen_max=1024\n\
         cmd=put_result rc=0\ncmd=universe_size rc=0 size=9\n",
    );
}

#[test]
fn a_bad_setting_gets_one_message_for_the_job() {
    bash("FERRY_SPINTIME=1ms mpiexec -n 2 true : -n 2 true").says(0, &["FERRY_SPINTIME", "nearest is FERRY_SPIN_TIME"]);
    bash("mpiexec -n 1 true : -n 2 -env FERRY_EAGER_LIMIT lots true").says(0, &["FERRY_EAGER_LIMIT", "lots", "128K"]);
}
