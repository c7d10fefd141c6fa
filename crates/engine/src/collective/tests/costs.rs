//! The message count and depth of each algorithm in large teams. The data is checked too.

use super::case::{Case, Operation};
use super::movement::*;
use super::reductions::*;
use super::simulator::Report;
use crate::collective;
use crate::collective::tuning::*;

const LARGE: usize = 4096;
const LOG: usize = 12;
/// Not a power of two: 512 members and 488 more ranks.
const ODD: usize = 1000;
/// For algorithms with a message between every two ranks.
const QUADRATIC: usize = 200;

#[track_caller]
fn expect(report: Report, messages: usize, depth: usize) {
    assert_eq!((report.messages, report.depth), (messages, depth), "messages and depth");
}

#[test]
fn barrier() {
    expect(run_barrier(Case::plain(LARGE, 0), None), LARGE * LOG, LOG);
    expect(run_barrier(Case::plain(ODD, 0), None), ODD * 10, 10);
    expect(run_barrier(Case::plain(LARGE, 0).crowded(), None), 2 * (LARGE - 1), 4);
    expect(run_barrier(Case::plain(8, 0).crowded(), None), 8 * 7, 1);
}

#[test]
fn bcast() {
    let run = |case: Case, algorithm| case.run(|team, case| check_bcast(team, case, algorithm));
    expect(run(Case::plain(LARGE, 2), None), LARGE - 1, LOG);
    expect(run(Case::plain(64, 2).crowded(), None), 63, 1);
    // The last segment leaves an inner rank after it has arrived there, whatever came before it.
    expect(run(Case::plain(LARGE, 16), Some(Bcast::Pipeline { segment: 8 })), 8 * (LARGE - 1), LOG);
    let others = QUADRATIC - 1;
    expect(run(Case::plain(QUADRATIC, 400), Some(Bcast::ScatterAllgather)), others + others * others, others);
}

#[test]
fn gather_and_scatter() {
    let case = Case::plain(LARGE, 1);
    expect(case.run(|team, case| check_gather(team, case, None)), LARGE - 1, LOG);
    expect(case.run(|team, case| check_scatter(team, case, None)), LARGE - 1, LOG);
    expect(case.run(check_gatherv), LARGE - 1, 1);
    expect(case.run(check_scatterv), LARGE - 1, 1);
}

#[test]
fn allgather() {
    expect(run_allgather(Case::plain(LARGE, 1), None), LARGE * LOG, LOG);
    expect(run_allgather(Case::plain(LARGE, 1).crowded(), None), 2 * (LARGE - 1), 3);
    // A round that sends k blocks wraps on k - 1 ranks, and the rounds send all blocks but one.
    expect(run_allgather(Case::plain(LARGE - 1, 1), None), (LARGE - 1) * LOG + (LARGE - 2 - LOG), LOG);
    let (case, pairs) = (Case::plain(QUADRATIC, 1), QUADRATIC * (QUADRATIC - 1));
    expect(run_allgather(case, Some(Allgather::Ring)), pairs, QUADRATIC - 1);
    expect(run_allgather(case, Some(Allgather::Pairwise)), pairs, QUADRATIC.div_ceil(WINDOW));
}

#[test]
fn alltoall() {
    let run = |case: Case, algorithm| case.run(|team, case| check_alltoall(team, case, algorithm));
    expect(run(Case::plain(ODD, 1), None), ODD * 10, 10);
    expect(run(Case::plain(8, 256).crowded(), None), 8 * 7, 1);
    for in_place in [false, true] {
        let report = run(Case { in_place, ..Case::plain(QUADRATIC, 1) }, Some(Alltoall::Pairwise));
        expect(report, QUADRATIC * (QUADRATIC - 1), QUADRATIC.div_ceil(WINDOW));
    }
    expect(Case::plain(QUADRATIC, 0).run(check_alltoallv), 0, 0);
}

#[test]
fn neighbor_exchange() {
    expect(Case::plain(LARGE, 1).run(|team, case| check_grid(team, case, &[(16, true); 3])), 6 * LARGE, 1);
}

#[test]
fn reduce() {
    let case = Case::plain(LARGE, 2);
    expect(run_reduce(case, None), LARGE - 1, LOG);
    expect(run_reduce(Case { operation: Operation::Compose, ..case }, None), LARGE, LOG + 1);
    expect(run_reduce(Case::plain(LARGE, 300), Some(Reduce::HalvingGather)), LARGE * LOG + LARGE - 1, LOG + 1);
}

#[test]
fn allreduce() {
    let ordered = |size| Case { operation: Operation::Compose, ..Case::plain(size, 2) };
    expect(run_allreduce(ordered(LARGE), None), LARGE * LOG, LOG);
    expect(run_allreduce(ordered(ODD), None), 512 * 9 + 2 * 488, 11);
    expect(run_allreduce(ordered(LARGE).crowded(), None), 2 * (LARGE - 1), 4);
    expect(run_allreduce(ordered(8).crowded(), None), 8 * 7, 1);
    expect(run_allreduce(Case::plain(2, 2), None), 2, 1);
    expect(run_allreduce(Case::plain(LARGE, 300), Some(Allreduce::HalvingDoubling)), 2 * LARGE * LOG, 2 * LOG);
    let steps = 2 * (QUADRATIC - 1);
    expect(run_allreduce(Case::plain(QUADRATIC, 300), Some(Allreduce::Ring)), QUADRATIC * steps, steps);
}

#[test]
fn reduce_scatter() {
    expect(run_reduce_scatter(Case::plain(1024, 1), None, true), 1024 * 10, 10);
    expect(
        run_reduce_scatter(Case { operation: Operation::Compose, ..Case::plain(1024, 1) }, None, true),
        2 * 1023,
        11,
    );
    let report = run_reduce_scatter(Case::plain(QUADRATIC, 1), Some(ReduceScatter::Pairwise), true);
    expect(report, QUADRATIC * (QUADRATIC - 1), QUADRATIC - 1);
}

#[test]
fn scans() {
    let case = Case { operation: Operation::Compose, ..Case::plain(LARGE, 1) };
    expect(run_scan(case, false), LARGE * LOG - (LARGE - 1), LOG);
    expect(run_scan(case, true), (LARGE - 1) * LOG, LOG);
}

/// These futures are made and moved on every small call.
#[test]
fn the_futures_of_latency_bound_calls_are_small() {
    Case::plain(1, 1).run(|team, case| async move {
        let (data, sum) = (case.blank(0, 1, 1), &case.operation.reduction());
        let sizes = [
            size_of_val(&collective::barrier(&team)),
            size_of_val(&collective::bcast(&team, data.target(), 0)),
            size_of_val(&collective::allreduce(&team, None, data.target(), sum)),
        ];
        assert!(sizes.iter().all(|&size| size <= 704), "{sizes:?}");
        Ok(())
    });
}
