//! All-reduce. Each item is either computed once and copied, or computed everywhere from the same operands in the
//! same order, so all ranks get the same bits.

use ferry_datatype::{Buffer, Reduction};

use super::blocks::{Blocks, Parts, deliver, readable_bytes, writable_bytes};
use super::combine::{Combine, Side};
use super::halving::{Fold, halve};
use super::transfers::{Outcome, Result, distances};
use super::tuning::{Allreduce, Shape};
use super::{Team, allgather, bcast, reduce, reduce_scatter};
use crate::Fault;

pub async fn allreduce(team: &impl Team, send: Option<&Buffer>, receive: &Buffer, reduction: &Reduction) -> Result {
    run(Shape::of(team).allreduce(receive.len(), reduction), team, send, receive, reduction).await
}

pub(super) async fn run(
    algorithm: Allreduce,
    team: &impl Team,
    send: Option<&Buffer>,
    receive: &Buffer,
    reduction: &Reduction,
) -> Result {
    let input = send.unwrap_or(receive);
    match algorithm {
        _ if team.size() == 1 => send.map_or(Ok(()), |send| deliver(send, receive)),
        Allreduce::RecursiveDoubling => recursive_doubling(team, input, receive, reduction).await,
        Allreduce::Gathered => Box::pin(gathered(team, input, receive, reduction)).await,
        Allreduce::Central => Box::pin(central(team, input, receive, reduction)).await,
        Allreduce::Tree => Box::pin(tree(team, input, receive, reduction)).await,
        Allreduce::HalvingDoubling | Allreduce::Ring => {
            Box::pin(split(algorithm, team, input, receive, reduction)).await
        }
    }
}

async fn split(algorithm: Allreduce, team: &impl Team, input: &Buffer, out: &Buffer, reduction: &Reduction) -> Result {
    let (input, work) = (readable_bytes(input)?, writable_bytes(out)?);
    let result = match algorithm {
        Allreduce::Ring => ring(team, &input, &work, reduction).await,
        _ => halving_doubling(team, &input, &work, reduction).await,
    };
    out.copy_from(&work);
    result
}

async fn recursive_doubling(team: &impl Team, input: &Buffer, out: &Buffer, reduction: &Reduction) -> Result {
    let (rank, fold) = (team.rank(), Fold::new(team.size()));
    let Some(member) = fold.member(rank) else {
        team.send(rank + 1, input).await?;
        return team.receive(rank + 1, out).await;
    };
    let (mut own, mut outcome) = (input, Outcome::new());
    if fold.is_paired(rank) {
        outcome.note(Combine { reduction, from: rank - 1, side: Side::Left, own, out }.run(team).await)?;
        own = out;
    }
    for distance in distances(fold.members) {
        let peer = fold.rank(member ^ distance);
        let step = Combine { reduction, from: peer, side: Side::of(peer, rank), own, out };
        outcome.note(step.sending_own(team, peer).await)?;
        own = out;
    }
    if fold.is_paired(rank) {
        outcome.note(team.send(rank - 1, out).await)?;
    }
    outcome.finish()
}

async fn gathered(team: &impl Team, input: &Buffer, out: &Buffer, reduction: &Reduction) -> Result {
    let all = Buffer::scratch(team.size() * out.count(), out.datatype()).map_err(|_| Fault::OutOfMemory)?;
    let (vectors, mut outcome) = (Parts::even(&all, team.size()), Outcome::new());
    outcome.note(allgather::allgather(team, Some(input), &all).await)?;
    (1..team.size()).for_each(|rank| reduction.apply(&vectors.block(rank - 1), &vectors.block(rank)));
    out.copy_from(&vectors.block(team.size() - 1));
    outcome.finish()
}

async fn central(team: &impl Team, input: &Buffer, out: &Buffer, reduction: &Reduction) -> Result {
    let (mut own, mut outcome) = (input, Outcome::new());
    if team.rank() == 0 {
        for from in 1..team.size() {
            outcome.note(Combine { reduction, from, side: Side::Right, own, out }.run(team).await)?;
            own = out;
        }
    } else {
        team.send(0, input).await?;
    }
    outcome.end(bcast::tree(team, out, 0).await)
}

async fn tree(team: &impl Team, input: &Buffer, out: &Buffer, reduction: &Reduction) -> Result {
    let mut outcome = Outcome::new();
    outcome.note(reduce::tree(team, input, Some(out), reduction, 0).await)?;
    outcome.end(bcast::tree(team, out, 0).await)
}

async fn halving_doubling(team: &impl Team, input: &Buffer, out: &Buffer, reduction: &Reduction) -> Result {
    let (rank, fold) = (team.rank(), Fold::new(team.size()));
    let (parts, mut outcome) = (Parts::between_values(out, fold.members, reduction), Outcome::new());
    outcome.note(halve(team, input, parts, reduction).await)?;
    let Some(member) = fold.member(rank) else { return outcome.end(team.receive(rank + 1, out).await) };
    outcome
        .note(allgather::recursive_doubling(team, member, fold.members, move |other| fold.rank(other), parts).await)?;
    if fold.is_paired(rank) {
        outcome.note(team.send(rank - 1, out).await)?;
    }
    outcome.finish()
}

async fn ring(team: &impl Team, input: &Buffer, out: &Buffer, reduction: &Reduction) -> Result {
    let (parts, mut outcome) = (Parts::between_values(out, team.size(), reduction), Outcome::new());
    outcome.note(reduce_scatter::pairwise(team, parts.over(input), &parts.block(team.rank()), reduction).await)?;
    outcome.end(allgather::ring(team, &parts).await)
}
