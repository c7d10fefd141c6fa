//! Every collective on any machine and mapping, with boards and without, against the plain model.

use std::collections::BTreeSet;
use std::sync::Mutex;

use ferry_datatype::{BuiltinOp, Datatype, Predefined, Reduction, Target};

use super::case::{Case, Operation, bytes, cases};
use super::machine::{Machine, Mapping};
use super::movement::*;
use super::reductions::*;
use super::simulator::{Job, Layout, simulate};
use crate::Fault;
use crate::collective::{Pattern, STAGE_BYTES, Team, Way};

/// Small parts and short posts, so that few ranks make deep trees and short vectors many pieces.
fn on_some_machine(case: Case, way: Option<Way>) -> Case {
    let mut random = fastrand::Rng::with_seed(case.job.seed + 7);
    let l3 = random.usize(1..5) * [1, 1, 4][random.usize(..3)];
    let numa = l3 * random.usize(1..4);
    let (socket, hosts) = (numa * random.usize(1..3), [1, 1, 2, 5][random.usize(..4)]);
    let host = case.job.size.div_ceil(hosts).next_multiple_of(socket);
    let mapping = [Mapping::Packed, Mapping::Dealt, Mapping::Random(random.u64(..))][random.usize(..3)];
    let machine = Machine { l3, numa, socket, host, hosts, mapping };
    let layout = Layout { machine, has_boards: random.u8(..5) > 0, longest_post: [256, 1024][random.usize(..2)], way };
    Case { job: Job { layout: Some(layout), ..case.job }, ..case }
}

const LENGTHS: &[usize] = &[0, 1, 2, 3, 10, 70, 300];

#[test]
fn data_moves_as_on_a_flat_machine() {
    for (case, way) in
        cases(LENGTHS).zip([None, Some(Way::Flat), Some(Way::Wide), Some(Way::Deep), None].iter().cycle())
    {
        let case = on_some_machine(case, *way);
        run_barrier(case, None);
        case.run(|team, case| check_bcast(team, case, None));
        case.run(|team, case| check_gather(team, case, None));
        case.run(|team, case| check_scatter(team, case, None));
        case.run(check_gatherv);
        case.run(check_scatterv);
        if case.length * case.job.size < 2000 {
            run_allgather(case, None);
            case.run(|team, case| check_allgatherv(team, case, None));
            case.run(|team, case| check_alltoall(team, case, None));
        }
    }
}

#[test]
fn reductions_keep_rank_order_on_any_machine() {
    for case in cases(LENGTHS) {
        let sliced = Case { operation: Operation::Sum, ..on_some_machine(case, Some(Way::Deep)) };
        for case in [on_some_machine(case, None), sliced] {
            run_reduce(case, None);
            run_allreduce(case, None);
            run_reduce_scatter(Case { length: case.length % 12, ..case }, None, case.job.seed % 4 < 2);
        }
        run_scan(on_some_machine(case, None), case.job.seed % 4 < 2);
    }
}

/// The ranks with a failed call stop, so only what succeeds is compared.
#[test]
fn a_dead_rank_leaves_nobody_waiting_and_gives_nobody_data() {
    for case in cases(&[3, 300]).filter(|case| case.job.size > 1) {
        let case = on_some_machine(case, None);
        let job = Job { dead: Some(case.job.seed as usize % case.job.size), ..case.job };
        simulate(job, |team| check_bcast(team, case, None));
        let expected = total(case, 0..job.size);
        let report = simulate(job, |team| check_allreduce(team, case, None, &expected));
        assert!(report.results.iter().all(|&result| result == Err(Fault::PeerFailed)), "{case:?}");
    }
}

#[test]
fn a_root_does_not_wait_for_its_leaves() {
    let layout = Layout { machine: Machine::large(128, 1), has_boards: true, longest_post: STAGE_BYTES, way: None };
    for length in [1, 1000, 16 << 10] {
        let case = Case::plain(128, length);
        let absent = Job { layout: Some(layout), dead: Some(case.root + 1), ..case.job };
        assert_eq!(simulate(absent, |team| check_bcast(team, case, None)).results[case.root], Ok(()));
    }
}

#[test]
fn rounding_depends_on_neither_the_schedule_nor_having_a_board() {
    let float = Datatype::predefined(Predefined::Float);
    let (float, sum) = (&float, &Reduction::builtin(BuiltinOp::Sum, &float).unwrap());
    for (case, routine) in cases(&[5, 200, 3000]).filter(|case| case.job.size < 34).step_by(3).zip((0..4).cycle()) {
        let (case, results) = (on_some_machine(case, None), &Mutex::new(BTreeSet::new()));
        for (seed, has_boards) in [(0, true), (1, false), (2, true)] {
            let layout = case.job.layout.map(|layout| Layout { has_boards, ..layout });
            Case { job: Job { seed, layout, ..case.job }, ..case }.run(|team, case| async move {
                let (rank, size) = (team.rank(), team.size());
                let inexact = |word: u32| ((word as i32) as f32 / (word % 1000) as f32).to_bits();
                let count = case.length.next_multiple_of(size);
                let words = Case { length: count, ..case }.block(rank, 0);
                let mut data = bytes(&Vec::from_iter(words.into_iter().map(inexact)));
                let (len, items) = (data.len(), Target::of(&mut data).cast(0, count, float).unwrap());
                match routine {
                    0 => team.placed(Pattern::Allreduce(len, sum)).allreduce(None, items, sum).await?,
                    1 => team.placed(Pattern::Reduce(len, sum)).reduce(None, items, sum, case.root).await?,
                    2 => team.placed(Pattern::ReduceScatter(len, sum)).reduce_scatter(None, items, None, sum).await?,
                    _ => team.placed(Pattern::Scan(len)).scan(None, items, sum, case.in_place).await?,
                }
                results.lock().unwrap().insert((if routine == 0 { 0 } else { rank }, data));
                Ok(())
            });
        }
        let expected = if routine == 0 { 1 } else { case.job.size };
        assert_eq!(results.lock().unwrap().len(), expected, "routine {routine} in {case:?}");
    }
}
