//! What collectives cost on large machines, in [the model](super::machine). `--nocapture` prints the figures.

use std::sync::LazyLock;

use ferry_datatype::{Buffer, BuiltinOp, Datatype, Predefined, Reduction};

use super::machine::{Costs, Machine, Mapping};
use super::simulator::{Job, Layout, simulate};
use crate::collective::{INLINE_BYTES, Pattern, STAGE_BYTES, Team, Way};

static WORD: Datatype = Datatype::predefined(Predefined::Unsigned);
static SUM: LazyLock<Reduction> = LazyLock::new(|| Reduction::builtin(BuiltinOp::Sum, &WORD).unwrap());
static OWN: LazyLock<Reduction> = LazyLock::new(|| Reduction::user(true, std::sync::Arc::new(|_, _| ())));

const KIB: usize = 1024;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Routine {
    Barrier,
    Bcast,
    Reduce,
    Allreduce,
    UserAllreduce,
    ReduceScatter,
    Scan,
    Gather,
    Scatter,
    Allgather,
    Alltoall,
}

use Routine::*;

/// `len` is that of the vector, or of one block. Without a `way`, the selector chooses.
fn costs(machine: Machine, routine: Routine, len: usize, way: Option<Way>) -> Costs {
    let layout = Layout { machine, has_boards: true, longest_post: STAGE_BYTES, way };
    let job = Job { size: machine.cores(), seed: 2, layout: Some(layout), ..Job::default() };
    let report = simulate(job, |team| async move {
        let (root, total) = (team.size() / 3, len * team.size());
        let words = |len: usize| Buffer::scratch(len / WORD.size(), &WORD).unwrap();
        let all = if matches!(routine, Gather | Scatter) && team.rank() != root { 0 } else { total };
        let has_blocks = matches!(routine, ReduceScatter | Gather | Scatter | Allgather | Alltoall);
        let (mut own, mut all) = (words(len), words(if has_blocks { all } else { 0 }));
        let (own, all) = (own.target(), all.target());
        match routine {
            Barrier => team.placed(Pattern::Barrier).barrier().await,
            Bcast => team.placed(Pattern::Bcast(len)).bcast(own, root).await,
            Reduce => team.placed(Pattern::Reduce(len, &SUM)).reduce(None, own, &SUM, root).await,
            Allreduce => team.placed(Pattern::Allreduce(len, &SUM)).allreduce(None, own, &SUM).await,
            UserAllreduce => team.placed(Pattern::Allreduce(len, &OWN)).allreduce(None, own, &OWN).await,
            ReduceScatter => {
                team.placed(Pattern::ReduceScatter(total, &SUM))
                    .reduce_scatter(Some(all.source()), own, None, &SUM)
                    .await
            }
            Scan => team.placed(Pattern::Scan(len)).scan(None, own, &SUM, true).await,
            Gather => team.placed(Pattern::Gather).gather(Some(own.source()), all, root).await,
            Scatter => team.placed(Pattern::Scatter).scatter(all.source(), Some(own), root).await,
            Allgather => team.placed(Pattern::Allgather(total)).allgather(Some(own.source()), all).await,
            Alltoall => team.placed(Pattern::Alltoall(total)).alltoall(None, all).await,
        }
    });
    assert!(report.results.iter().all(Result::is_ok));
    report.costs
}

fn large_nodes(hosts: usize) -> impl Iterator<Item = Machine> {
    [(128, Mapping::Packed), (256, Mapping::Packed), (128, Mapping::Dealt), (256, Mapping::Random(1))]
        .into_iter()
        .take(if hosts > 1 { 3 } else { 4 })
        .map(move |(cores, mapping)| Machine { mapping, ..Machine::large(cores, hosts) })
}

/// Messages that know nothing of the host take recursive doubling, dissemination and a binomial tree here.
#[test]
fn short_calls_read_few_lines_and_take_half_the_time_of_messages() {
    for machine in large_nodes(1).chain(large_nodes(64).skip(1)) {
        for routine in [Barrier, Bcast, Allreduce] {
            let [chosen, messages] = [None, Some(Way::Messages)].map(|way| costs(machine, routine, 8, way));
            println!("{routine:?} on {machine:?}: {chosen:?}, by messages {:.0} ns", messages.nanoseconds);
            assert!((1..=32).contains(&chosen.most_read), "{routine:?} on {machine:?}");
            let most = messages.nanoseconds * if machine.hosts == 1 { 0.5 } else { 1.0 };
            assert!(chosen.nanoseconds <= most, "{routine:?} on {machine:?}");
        }
    }
}

/// To reach k parts, a byte must cross k - 1 borders, and to be combined from them, as many.
#[test]
fn long_calls_cross_each_border_no_more_often_than_they_must() {
    const NUMA_NODES: usize = 8;
    for machine in large_nodes(1).chain(large_nodes(64).take(1)) {
        let len = if machine.hosts == 1 { 288 * KIB } else { 16 * KIB };
        for (routine, passes) in [(Bcast, 1), (Allreduce, 2)] {
            let costs = costs(machine, routine, len, None);
            assert_eq!(costs.between_hosts, passes * (machine.hosts - 1) * len, "{routine:?} on {machine:?}");
            let least = passes * (NUMA_NODES - 1) * machine.hosts * len;
            assert_eq!(costs.between_numa_nodes, least, "{routine:?} on {machine:?}");
        }
    }
}

/// Messages are the baseline, and the flat tree is where the ranks of a small host meet.
fn check_thresholds(machine: Machine, routines: &[(Routine, usize)], ways: &[Way]) -> Vec<String> {
    let mut faults = Vec::new();
    for &(routine, longest) in routines {
        for len in (0..).map(|nth| 8 << (2 * nth)).take_while(|&len| len <= longest) {
            let is_possible = |way: &&Way| match (routine, way) {
                // Each byte would cross to a NUMA node once for each of its L3 groups.
                (Bcast, Way::Flat | Way::Wide) if machine.numa < machine.host && len >= 16 * KIB => false,
                // The root would have to ask every rank whether it has read its post.
                (Bcast, Way::Flat) => machine.host <= 32,
                (Reduce | Allreduce | UserAllreduce | Scan | Gather, Way::Flat) if machine.host > 32 => false,
                (_, Way::Messages) | (Barrier | Bcast | Allgather, _) => true,
                (Reduce | Allreduce | ReduceScatter, Way::Deep) => true,
                (Reduce | Allreduce | UserAllreduce, Way::Flat | Way::Wide) => len <= 8 * KIB,
                (ReduceScatter, Way::Wide) => len * machine.cores() <= 8 * KIB,
                (Scan, Way::Flat) => len <= 8 * KIB && machine.mapping == Mapping::Packed,
                (Gather | Scatter | Alltoall, Way::Flat) => true,
                _ => false,
            };
            let time = |way| costs(machine, routine, len, way).nanoseconds.round();
            let (chosen, others) =
                (time(None), Vec::from_iter(ways.iter().filter(is_possible).map(|&it| (it, time(Some(it))))));
            let line = format!("{routine:?} of {len} on {}x{}: {chosen} ns, {others:?}", machine.hosts, machine.host);
            println!("{line}");
            // A threshold lies somewhere between two of these lengths, so the best may be missed by a little.
            let allowed = |&(way, time): &(Way, f64)| match way {
                // A notice has to say that a long block follows in a message.
                Way::Messages if matches!(routine, Gather | Scatter) && len > INLINE_BYTES => 1.06 * time,
                Way::Messages => time,
                _ => 1.3 * time,
            };
            faults.extend(others.iter().any(|other| chosen > allowed(other)).then_some(line));
        }
    }
    faults
}

#[test]
fn within_a_host_the_choice_is_near_the_best_and_never_behind_messages() {
    let routines = [
        (Barrier, 8),
        (Bcast, 512 * KIB),
        (Reduce, 128 * KIB),
        (Allreduce, 128 * KIB),
        (UserAllreduce, 8 * KIB),
        (ReduceScatter, 2 * KIB),
        (Scan, 2 * KIB),
        (Gather, 2 * KIB),
        (Scatter, 2 * KIB),
        (Allgather, 2 * KIB),
        (Alltoall, 512),
    ];
    let small = |cores| Machine { l3: 8, numa: cores, socket: cores, ..Machine::large(cores, 1) };
    let machines = [small(8), small(32), Machine::large(128, 1), Machine::large(256, 1)];
    let ways = [Way::Messages, Way::Flat, Way::Wide, Way::Deep];
    let faults: Vec<_> = machines.into_iter().flat_map(|machine| check_thresholds(machine, &routines, &ways)).collect();
    assert!(faults.is_empty(), "{faults:#?}");
}

#[test]
fn across_hosts_the_choice_is_never_behind_messages() {
    let routines = [(Bcast, 8 * KIB), (Reduce, 8 * KIB), (Allreduce, 8 * KIB)];
    let faults = check_thresholds(Machine::large(128, 8), &routines, &[Way::Messages]);
    assert!(faults.is_empty(), "{faults:#?}");
    let faults = check_thresholds(Machine::large(128, 4), &[(Allgather, 128), (ReduceScatter, 128)], &[Way::Messages]);
    assert!(faults.is_empty(), "{faults:#?}");
}
