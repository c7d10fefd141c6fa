//! Collectives that combine data. A check runs the algorithm it is given, or else the selector's choice.

use std::ops::Range;
use std::sync::Mutex;

use ferry_datatype::{BuiltinOp, Datatype, Predefined, Reduction, Source, Target};

use super::case::{Array, BLANK, Case, Operation, SHORT, bytes, cases, seeded, words};
use super::simulator::{Member, Report};
use crate::collective::blocks::{Cuts, starts};
use crate::collective::transfers::Result;
use crate::collective::tuning::{Allreduce, Reduce, ReduceScatter};
use crate::collective::*;

/// The model: the running totals of the ranks' vectors, in rank order.
pub fn totals(case: Case, ranks: Range<usize>, input: impl Fn(usize) -> Vec<u32>) -> Vec<Vec<u32>> {
    let mut totals: Vec<Vec<u32>> = Vec::new();
    for mut vector in ranks.map(input) {
        for (right, &left) in vector.iter_mut().zip(totals.last().into_iter().flatten()) {
            *right = case.operation.apply(left, *right);
        }
        totals.push(vector);
    }
    totals
}

pub fn total(case: Case, ranks: Range<usize>) -> Vec<u32> {
    totals(case, ranks, |rank| case.block(rank, 0)).pop().unwrap()
}

/// The send buffer, unless in place, and the receive buffer.
pub fn arrays(case: Case, rank: usize) -> (Option<Array>, Array) {
    let input = case.array(rank, 1, &case.block(rank, 0));
    if case.in_place { (None, input) } else { (Some(input), case.blank(rank, 1, case.length)) }
}

fn expect_unchanged(send: Option<Source<'_>>, case: Case, rank: usize) {
    assert!(send.is_none_or(|send| words(send) == case.block(rank, 0)), "the input changed in {case:?}");
}

pub fn run_reduce(case: Case, algorithm: Option<Reduce>) -> Report {
    let (expected, reduction) = (&total(case, 0..case.job.size), &case.operation.reduction());
    case.run(|team, case| async move {
        let (rank, is_root) = (team.rank(), team.rank() == case.root);
        let (send, out) = arrays(Case { in_place: case.in_place && is_root, ..case }, rank);
        let receive = if is_root { out.target() } else { Target::default() };
        let send = send.as_ref().map(Array::source);
        match algorithm {
            Some(algorithm) => reduce::run(algorithm, &team, send, receive, reduction, case.root).await?,
            None => {
                team.placed(Pattern::Reduce(4 * case.length, reduction))
                    .reduce(send, receive, reduction, case.root)
                    .await?
            }
        }
        if is_root {
            out.expect(expected, case);
        }
        expect_unchanged(send, case, rank);
        Ok(())
    })
}

pub async fn check_allreduce(team: Member, case: Case, algorithm: Option<Allreduce>, expected: &[u32]) -> Result {
    let ((send, out), reduction) = (arrays(case, team.rank()), case.operation.reduction());
    let send = send.as_ref().map(Array::source);
    match algorithm {
        Some(algorithm) => allreduce::run(algorithm, &team, send, out.target(), &reduction).await?,
        None => {
            team.placed(Pattern::Allreduce(4 * case.length, &reduction))
                .allreduce(send, out.target(), &reduction)
                .await?
        }
    }
    out.expect(expected, case);
    expect_unchanged(send, case, team.rank());
    Ok(())
}

pub fn run_allreduce(case: Case, algorithm: Option<Allreduce>) -> Report {
    let expected = total(case, 0..case.job.size);
    case.run(|team, case| check_allreduce(team, case, algorithm, &expected))
}

pub fn run_reduce_scatter(case: Case, algorithm: Option<ReduceScatter>, even: bool) -> Report {
    let size = case.job.size;
    let lengths = (0..size).map(|rank| if even { case.length } else { case.uneven(rank, 0).len() });
    let cuts = &starts(lengths);
    let whole = Case { length: cuts[size], ..case };
    let (expected, reduction) = (&total(whole, 0..size), &case.operation.reduction());
    case.run(|team, case| async move {
        let (rank, mine) = (team.rank(), &expected[cuts[team.rank()]..cuts[team.rank() + 1]]);
        let (input, apart) = (case.array(rank, size, &whole.block(rank, 0)), case.blank(rank, 1, mine.len()));
        let (send, out) = if case.in_place { (None, &input) } else { (Some(input.source()), &apart) };
        let counts = || {
            let count = |words: &[usize]| ((words[1] - words[0]) * input.source().count()).checked_div(cuts[size]);
            cuts.windows(2).map(|words| count(words).unwrap_or(apart.source().count())).collect::<Vec<_>>()
        };
        match algorithm {
            Some(algorithm) => {
                let starts = starts(counts().into_iter());
                reduce_scatter::run(algorithm, &team, send, out.target(), Cuts::At(&starts), reduction).await?
            }
            None => {
                let (placed, counts) = (team.placed(Pattern::ReduceScatter(4 * cuts[size], reduction)), counts());
                placed.reduce_scatter(send, out.target(), (!even).then_some(&counts), reduction).await?
            }
        }
        assert!(out.values()[..mine.len()] == *mine, "wrong data in {case:?}");
        expect_unchanged(send, whole, rank);
        Ok(())
    })
}

pub fn run_scan(case: Case, exclusive: bool) -> Report {
    let (totals, reduction) =
        (&totals(case, 0..case.job.size, |rank| case.block(rank, 0)), &case.operation.reduction());
    case.run(|team, case| async move {
        let (send, out) = arrays(case, team.rank());
        let send = send.as_ref().map(Array::source);
        team.placed(Pattern::Scan(4 * case.length)).scan(send, out.target(), reduction, !exclusive).await?;
        match team.rank().checked_sub(exclusive.into()) {
            Some(last) => out.expect(&totals[last], case),
            None if case.in_place => out.expect(&totals[0], case),
            None => out.expect(&vec![BLANK; case.length], case),
        }
        expect_unchanged(send, case, team.rank());
        Ok(())
    })
}

#[test]
fn reduce_combines_in_rank_order() {
    for case in cases(SHORT) {
        run_reduce(case, None);
        run_reduce(Case { operation: Operation::Sum, ..case }, Some(Reduce::HalvingGather));
    }
}

#[test]
fn allreduce_combines_in_rank_order() {
    use Allreduce::*;
    for case in cases(SHORT) {
        for algorithm in [None, Some(Gathered), Some(Tree), Some(RecursiveDoubling)] {
            run_allreduce(case, algorithm);
        }
        run_allreduce(Case { operation: Operation::Sum, ..case }, Some(Ring));
        run_allreduce(Case { operation: Operation::Sum, ..case }, Some(HalvingDoubling));
    }
}

#[test]
fn reduce_scatter_combines_in_rank_order() {
    for (case, even) in cases(&[0, 1, 2, 5]).flat_map(|case| [(case, false), (case, true)]) {
        for algorithm in [None, Some(ReduceScatter::Tree), Some(ReduceScatter::Pairwise)] {
            run_reduce_scatter(case, algorithm, even);
        }
    }
}

#[test]
fn scans_combine_in_rank_order() {
    for case in cases(SHORT) {
        run_scan(case, false);
        run_scan(case, true);
    }
}

#[test]
fn all_ranks_choose_alike_on_both_sides_of_each_threshold() {
    for (size, turn) in [2, 3, 4, 6].into_iter().flat_map(|size| (0..4).map(move |turn| (size, turn))) {
        for length in [256, 258, 4094, 4096, 8192 * size] {
            let case = seeded(size, turn, &[length]);
            for case in [case, Case { operation: Operation::Sum, ..case }] {
                run_reduce(case, None);
                run_allreduce(case, None);
                run_reduce_scatter(Case { length: length / size, ..case }, None, turn < 2);
            }
        }
    }
}

#[test]
fn rounding_is_the_same_on_every_rank_and_in_every_run() {
    use Allreduce::*;
    let float = Datatype::predefined(Predefined::Float);
    let (float, sum) = (&float, &Reduction::builtin(BuiltinOp::Sum, &float).unwrap());
    for (size, algorithm) in
        (3..14).flat_map(|size| [Gathered, Tree, RecursiveDoubling, HalvingDoubling, Ring].map(|a| (size, a)))
    {
        let results = &Mutex::new(Vec::new());
        for seed in 0..4 {
            let mut case = Case::plain(size, 40);
            case.job.seed = seed;
            case.run(|team, case| async move {
                let inexact = |word: u32| ((word as i32) as f32 / (word % 1000) as f32).to_bits();
                let input: Vec<_> = case.block(team.rank(), 0).into_iter().map(inexact).collect();
                let mut data = bytes(&input);
                let items = Target::of(&mut data).cast(0, case.length, float).unwrap();
                allreduce::run(algorithm, &team, None, items, sum).await?;
                results.lock().unwrap().push(data);
                Ok(())
            });
        }
        assert!(results.lock().unwrap().windows(2).all(|pair| pair[0] == pair[1]), "{algorithm:?} on {size} ranks");
    }
}
