//! What one rank's trouble does to the others.

use ferry_datatype::{Source, Target};

use super::case::{Case, cases};
use super::movement::{check_alltoall, check_bcast, check_gather, check_scatter};
use super::reductions::{check_allreduce, total};
use super::simulator::{Job, Member, simulate};
use crate::Fault;
use crate::collective::transfers::Result;
use crate::collective::*;

/// One of seven routines, in which rank `short` has room for one word less in each block.
async fn call_with_little_room(team: Member, case: Case, routine: usize, short: usize) -> Result {
    let (rank, size, sum) = (team.rank(), team.size(), case.operation.reduction());
    let words = |blocks, length| case.blank(rank, blocks, blocks * length);
    let room = if rank == short { case.length - 1 } else { case.length };
    let (other, rooted) = ((short + 1) % size, team.placed(Pattern::Gather));
    match routine {
        0 => bcast(&team, words(1, room).target(), other).await,
        1 => rooted.gather(Some(words(1, case.length).source()), words(size, room).target(), short).await,
        2 => rooted.scatter(words(size, case.length).source(), Some(words(1, room).target()), other).await,
        3 => allgather(&team, Some(words(1, case.length).source()), words(size, room).target()).await,
        4 => alltoall(&team, Some(words(size, case.length).source()), words(size, room).target()).await,
        5 => reduce(&team, Some(words(1, room).source()), words(1, room).target(), &sum, short).await,
        _ => allreduce(&team, Some(words(1, room).source()), words(1, room).target(), &sum).await,
    }
}

#[test]
fn a_truncation_is_reported_and_leaves_nobody_waiting() {
    for case in cases(&[1, 5]).filter(|case| case.job.size > 1) {
        let case = Case { mixed: false, ..case };
        for routine in 0..7 {
            let report = simulate(case.job, |team| call_with_little_room(team, case, routine, case.root));
            let reported = matches!(report.results[case.root], Err(Fault::Truncated { sent, room }) if sent > room);
            assert!(reported, "routine {routine} in {case:?}: {report:?}");
        }
    }
}

/// The checks compare the data of every rank that succeeds.
#[test]
fn no_rank_succeeds_with_data_that_a_dead_rank_never_sent() {
    for case in cases(&[3]).filter(|case| case.job.size > 1) {
        let job = Job { dead: Some(case.job.seed as usize % case.job.size), ..case.job };
        simulate(job, |team| check_bcast(team, case, None));
        simulate(job, |team| check_scatter(team, case, None));
        let expected = total(case, 0..job.size);
        let everyone = [
            simulate(job, |team| check_alltoall(team, case, None)),
            simulate(job, |team| check_allreduce(team, case, None, &expected)),
            simulate(job, |team| async move { barrier(&team).await }),
        ];
        assert!(everyone.iter().flat_map(|report| &report.results).all(|&result| result == Err(Fault::PeerFailed)));
        assert_eq!(simulate(job, |team| check_gather(team, case, None)).results[case.root], Err(Fault::PeerFailed));
    }
}

#[test]
#[should_panic(expected = "deadlock")]
fn the_simulator_sees_a_deadlock() {
    // With this seed, no send finishes before its receive is posted.
    simulate(Job { size: 2, seed: 0, ..Job::default() }, |team| async move {
        let peer = 1 - team.rank();
        team.send(peer, Source::default()).await?;
        team.receive(peer, Target::default()).await
    });
}

#[test]
#[should_panic(expected = "left over")]
fn the_simulator_sees_a_message_left_over() {
    simulate(Job { size: 2, seed: 2, ..Job::default() }, |team| team.send(0, Source::default()));
}
