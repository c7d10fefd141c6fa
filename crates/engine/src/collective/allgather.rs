//! Gather-to-all.

use std::ops::Range;

use ferry_datatype::Buffer;

use super::alltoall::{Empties, pairwise};
use super::blocks::{Blocks, Parts, Same, Staging, deliver};
use super::transfers::{Batch, Outcome, Result, ahead, behind, distances, exchange};
use super::tuning::{Allgather, Shape};
use super::{Team, bcast, gather};

/// `receive` holds the blocks of all ranks.
pub async fn allgather(team: &impl Team, send: Option<&Buffer>, receive: &Buffer) -> Result {
    run(Shape::of(team).allgather(receive.len()), team, send, Parts::even(receive, team.size())).await
}

pub async fn allgatherv(team: &impl Team, send: Option<&Buffer>, receive: &[Buffer]) -> Result {
    run_listed(Shape::of(team).allgather(receive.iter().map(Buffer::len).sum()), team, send, receive).await
}

pub(super) async fn run(algorithm: Allgather, team: &impl Team, send: Option<&Buffer>, receive: Parts<'_>) -> Result {
    match algorithm {
        Allgather::Pairwise => direct(team, send, &receive).await,
        _ => Box::pin(relayed(algorithm, team, send, receive)).await,
    }
}

pub(super) async fn run_listed(
    algorithm: Allgather,
    team: &impl Team,
    send: Option<&Buffer>,
    receive: &[Buffer],
) -> Result {
    match algorithm {
        Allgather::Pairwise => direct(team, send, receive).await,
        _ => Box::pin(relayed_listed(algorithm, team, send, receive)).await,
    }
}

async fn direct(team: &impl Team, send: Option<&Buffer>, receive: &(impl Blocks + ?Sized)) -> Result {
    let slot = receive.block(team.rank());
    let own = send.map(|send| (send, &slot));
    pairwise(team, 1..team.size(), &Same(send.unwrap_or(&slot)), receive, own, Empties::Travel).await
}

async fn relayed(algorithm: Allgather, team: &impl Team, send: Option<&Buffer>, receive: Parts<'_>) -> Result {
    let mut outcome = Outcome::new();
    if let Some(send) = send {
        outcome.note(deliver(send, &receive.block(team.rank())))?;
    }
    outcome.end(match algorithm {
        Allgather::GatherBcast => gather_bcast(team, receive).await,
        Allgather::RecursiveDoubling => recursive_doubling(team, team.rank(), team.size(), |rank| rank, receive).await,
        Allgather::Bruck => bruck(team, receive).await,
        Allgather::Ring | Allgather::Pairwise => ring(team, &receive).await,
    })
}

/// Algorithms that send several blocks as one message need them side by side.
async fn relayed_listed(algorithm: Allgather, team: &impl Team, send: Option<&Buffer>, receive: &[Buffer]) -> Result {
    let slot = &receive[team.rank()];
    if algorithm == Allgather::Ring {
        let mut outcome = Outcome::new();
        outcome.note(send.map_or(Ok(()), |send| deliver(send, slot)))?;
        return outcome.end(ring(team, receive).await);
    }
    let staging = Staging::for_blocks(receive)?;
    let result = relayed(algorithm, team, send.or(Some(slot)), staging.parts()).await;
    staging.unpack(receive);
    result
}

async fn gather_bcast(team: &impl Team, parts: Parts<'_>) -> Result {
    let own = (team.rank() != 0).then(|| parts.block(team.rank()));
    let mut outcome = Outcome::new();
    outcome.note(gather::flat(team, own.as_ref(), &parts, 0).await)?;
    outcome.end(bcast::tree(team, parts.whole, 0).await)
}

/// Among `members` ranks, a power of two, of which this is number `member`.
pub(super) async fn recursive_doubling(
    team: &impl Team,
    member: usize,
    members: usize,
    rank_of: impl Fn(usize) -> usize,
    parts: Parts<'_>,
) -> Result {
    let mut outcome = Outcome::new();
    for distance in distances(members) {
        let (mine, theirs) = (aligned(member, distance), aligned(member ^ distance, distance));
        let peer = rank_of(member ^ distance);
        outcome.note(exchange(team, peer, &parts.span(mine), peer, &parts.span(theirs)).await)?;
    }
    outcome.finish()
}

/// The run of `length` blocks, a power of two, that starts at a multiple of it and holds `block`.
pub(super) fn aligned(block: usize, length: usize) -> Range<usize> {
    let first = block & !(length - 1);
    first..first + length
}

/// A run of blocks that wraps round the end travels as two messages, which saves rotating through scratch.
async fn bruck(team: &impl Team, parts: Parts<'_>) -> Result {
    let (rank, size) = (team.rank(), team.size());
    let (mut batch, mut outcome) = (Batch::new(team), Outcome::new());
    for distance in distances(size) {
        let (from, length) = (ahead(rank, distance, size), distance.min(size - distance));
        for run in wrapped(rank, length, size) {
            batch.send(behind(rank, distance, size), &parts.span(run))?;
        }
        for run in wrapped(from, length, size) {
            batch.receive(from, &parts.span(run));
        }
        outcome.note(batch.wait().await)?;
    }
    outcome.finish()
}

fn wrapped(first: usize, length: usize, size: usize) -> impl Iterator<Item = Range<usize>> {
    let end = first + length;
    [first..end.min(size), 0..end.saturating_sub(size)].into_iter().filter(|run| !run.is_empty())
}

pub(super) async fn ring(team: &impl Team, blocks: &(impl Blocks + ?Sized)) -> Result {
    let (rank, size) = (team.rank(), team.size());
    let mut outcome = Outcome::new();
    let mut latest = blocks.block(rank);
    for step in 1..size {
        let next = blocks.block(behind(rank, step, size));
        outcome.note(exchange(team, ahead(rank, 1, size), &latest, behind(rank, 1, size), &next).await)?;
        latest = next;
    }
    outcome.finish()
}
