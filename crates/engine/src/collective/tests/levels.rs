//! The collectives on two levels, with ranks spread over hosts in blocks, in turn and at random.

use std::sync::atomic::{AtomicUsize, Ordering};

use ferry_datatype::Target;

use super::case::{Array, Case, cases};
use super::reductions::{arrays, total};
use super::simulator::Member;
use crate::collective::{Hosts, Team};

fn hosts(team: &Member, case: Case) -> Option<Hosts> {
    let seed = case.job.seed;
    let host_of = move |rank: usize| match seed / 2 % 3 {
        0 => rank / 3,
        1 => rank % 3,
        _ => fastrand::Rng::with_seed(seed << 16 | rank as u64).usize(..5),
    };
    Hosts::new(team.rank(), team.size(), host_of(team.rank()) == 1, Box::new(host_of))
}

#[test]
fn results_are_those_of_one_level() {
    let spread_out = &AtomicUsize::new(0);
    for case in cases(&[0, 1, 2, 10, 70, 4200]).filter(|case| case.length < 100 || case.job.size < 12) {
        let (sum, entered) = (&total(case, 0..case.job.size), &AtomicUsize::new(0));
        case.run(|team, case| async move {
            let Some(hosts) = hosts(&team, case) else { return Ok(()) };
            let (rank, is_root, reduction) = (team.rank(), team.rank() == case.root, case.operation.reduction());
            spread_out.fetch_add(usize::from(is_root), Ordering::Relaxed);
            entered.fetch_add(1, Ordering::Relaxed);
            hosts.barrier(&team).await?;
            assert_eq!(entered.load(Ordering::Relaxed), team.size(), "left early in {case:?}");

            let (send, out) = arrays(Case { in_place: case.in_place && is_root, ..case }, rank);
            let receive = if is_root { out.target() } else { Target::default() };
            hosts.reduce(&team, send.as_ref().map(Array::source), receive, &reduction, case.root).await?;
            hosts.bcast(&team, out.target(), case.root).await?;
            out.expect(sum, case);

            let (send, out) = arrays(case, rank);
            hosts.allreduce(&team, send.as_ref().map(Array::source), out.target(), &reduction).await?;
            out.expect(sum, case);
            Ok(())
        });
    }
    assert!(spread_out.load(Ordering::Relaxed) > 200);
}

#[test]
fn a_barrier_takes_two_messages_a_rank_and_a_few_for_each_host() {
    const HOSTS: usize = 32;
    const RANKS: usize = 1024;
    let report = Case::plain(RANKS, 0).run(|team, _| async move {
        Hosts::new(team.rank(), RANKS, false, Box::new(|rank| rank % HOSTS)).unwrap().barrier(&team).await
    });
    assert_eq!(report.messages, 2 * (RANKS - HOSTS) + HOSTS * HOSTS.ilog2() as usize);
}
