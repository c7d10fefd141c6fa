use ferry_os::hardware::Resource;

use super::*;
use crate::failure::Result;
use crate::mpiexec::placement::Binding;

fn parsed(line: &str) -> Result<Options> {
    match parse(&line.split_whitespace().map(OsString::from).collect::<Vec<_>>())? {
        Request::Run(options) => Ok(*options),
        other => panic!("{other:?}"),
    }
}

#[test]
fn colons_separate_programs_and_their_arguments_are_left_alone() {
    let options = parsed("-np 2 -wdir /a one -n 5 --help : --n=3 -l -- -two").unwrap();
    let [one, two] = &options.apps[..] else { panic!() };
    assert_eq!((one.ranks, two.ranks), (Some(2), Some(3)));
    assert_eq!(one.command, ["one", "-n", "5", "--help"]);
    assert_eq!(two.command, ["-two"]);
    assert_eq!((one.setting.wdir.as_deref(), two.setting.wdir.as_deref()), (Some("/a".as_ref()), None));
    assert!(options.routing.label.is_some());
}

#[test]
fn variables_in_every_spelling() {
    let options = parsed("-genv A 1 -x B=2=3 -env C=4 one : -x D=5 -env E -6 two").unwrap();
    let pairs = |setting: &Setting| format!("{:?}", setting.variables);
    assert_eq!(pairs(&options.shared), r#"[("A", "1"), ("B", "2=3")]"#);
    assert_eq!(pairs(&options.apps[0].setting), r#"[("C", "4")]"#);
    assert_eq!(pairs(&options.apps[1].setting), r#"[("D", "5"), ("E", "-6")]"#);
}

#[test]
fn only_options_that_are_not_honoured_are_listed() {
    let line = "--oversubscribe --map-by :OVERSUBSCRIBE --mca btl self --map-by numa a";
    assert_eq!(parsed(line).unwrap().ignored, ["--mca btl self"]);
}

#[test]
fn parameters_that_are_no_tuning_act_as_their_options() {
    let line = "--mca orte_output_filename log --mca orte_tag_output 1 --mca orte_timestamp_output false \
        --mca mpi_ft_enable true --mca mca_base_env_list A=1;B=2=3; a";
    let Options { routing, shared, tolerant, ignored, .. } = parsed(line).unwrap();
    assert_eq!(routing.rank_files.unwrap().name.to_str(), Some("log"));
    assert_eq!((routing.label.is_some(), routing.is_stamped, tolerant, ignored.len()), (true, false, true, 0));
    assert_eq!(format!("{:?}", shared.variables), r#"[("A", "1"), ("B", "2=3")]"#);
}

#[test]
fn mistakes_are_named() {
    for (line, fact) in [
        ("", "no program"),
        ("a : -n 2", "no program"),
        ("-n", "-n needs a value"),
        ("-n 0 a", "\"0\""),
        ("-n 99999999999 a", "99999999999"),
        ("--timeout nan a", "seconds"),
        ("-env =1 a", "name"),
        ("--with-ft maybe a", "ulfm"),
        ("-l=1 a", "no value"),
        ("--map-by core:PE=0 a", "PE=N"),
        ("--map-by ppr:x:node a", "ppr:N:"),
        ("-outfile-pattern %t a", "%r"),
        ("--bind-to gpu a", "hwthread"),
        ("--mca rmaps_dist_device ib0 a", "rmaps_dist_device is not supported"),
        ("--forward-signals SIGUSR1,SIGWINCH a", "usr2"),
        ("--max-restarts 2 a", "restarted"),
        ("--map-by dist a", "ppr:N:PART"),
        ("--map-by socket:PE a", "socket:PE"),
        ("--cpu-set 3-1 a", "0-3,8"),
        ("--bind-to core a : --bind-to none b", "whole job"),
        ("--add-host n-a a", "--add-host is not supported; "),
        ("--frobnicate a", "--frobnicate"),
    ] {
        let failure = parsed(line).unwrap_err();
        assert!(failure.code == 2 && failure.message.contains(fact), "{line}: {failure:?}");
    }
}

#[test]
fn an_ignored_option_takes_its_value_along() {
    let options = parsed("-demux poll --forward-signals SIGUSR1,usr2 --tune=file --debug-daemons a").unwrap();
    assert_eq!(options.ignored, ["--tune file"]);
    assert_eq!(options.apps[0].command, ["a"]);
}

#[test]
fn cores_for_each_rank_in_every_spelling() {
    for line in ["--map-by slot:PE=4 --bind-to core", "-bind-to core:4", "--bind-to core --cpus-per-proc 4"] {
        let Options { placement, ignored, .. } = parsed(&format!("{line} a")).unwrap();
        assert_eq!(
            (placement.binding, placement.width, ignored.len()),
            (Binding::To(Resource::Core), Some(4), 0),
            "{line}"
        );
    }
    let options = parsed("--map-by ppr:2:node:pe=3 a").unwrap();
    assert_eq!((options.apps[0].density, options.placement.width), (Some(Density(2, Resource::Machine)), Some(3)));
}
