//! Gather-to-all.

use std::ops::Range;

use ferry_datatype::{Buffer, Source, Target};

use super::alltoall::{Empties, pairwise};
use super::blocks::{Cuts, Staging, Targets, deliver, targets};
use super::transfers::{Batch, Outcome, Result, ahead, behind, distances, exchange};
use super::tuning::{Allgather, Shape};
use super::{Team, bcast, gather};

/// `receive` holds the blocks of all ranks.
pub async fn allgather(team: &impl Team, send: Option<Source<'_>>, receive: Target<'_>) -> Result {
    run(Shape::of(team).allgather(receive.len()), team, send, receive).await
}

pub async fn allgatherv(team: &impl Team, send: Option<Source<'_>>, receive: &mut [Buffer]) -> Result {
    run_listed(Shape::of(team).allgather(receive.iter().map(Buffer::len).sum()), team, send, receive).await
}

pub(super) async fn run(algorithm: Allgather, team: &impl Team, send: Option<Source<'_>>, all: Target<'_>) -> Result {
    let cuts = Cuts::even(all.count(), team.size());
    match algorithm {
        Allgather::Pairwise => direct(team, send, cuts.targets(all, team.size())).await,
        _ => Box::pin(relayed(algorithm, team, send, all, cuts)).await,
    }
}

pub(super) async fn run_listed(
    algorithm: Allgather,
    team: &impl Team,
    send: Option<Source<'_>>,
    receive: &mut [Buffer],
) -> Result {
    match algorithm {
        Allgather::Pairwise => direct(team, send, targets(receive)).await,
        _ => Box::pin(relayed_listed(algorithm, team, send, receive)).await,
    }
}

async fn direct(team: &impl Team, send: Option<Source<'_>>, mut receive: Targets<'_>) -> Result {
    let slot = std::mem::take(&mut receive[team.rank()]);
    let (data, own) = match send {
        Some(send) => (send, Some((send, slot))),
        None => (slot.into_source(), None),
    };
    pairwise(team, 1..team.size(), move |_| data, &mut receive, own, Empties::Travel).await
}

pub(super) async fn relayed(
    algorithm: Allgather,
    team: &impl Team,
    send: Option<Source<'_>>,
    mut all: Target<'_>,
    cuts: Cuts<'_>,
) -> Result {
    let (rank, size, mut outcome) = (team.rank(), team.size(), Outcome::new());
    if let Some(send) = send {
        outcome.note(deliver(send, all.reborrow().items(cuts.block(rank))))?;
    }
    outcome.end(match algorithm {
        Allgather::GatherBcast => gather_bcast(team, all, cuts).await,
        Allgather::RecursiveDoubling => recursive_doubling(team, rank, size, |rank| rank, all, cuts).await,
        Allgather::Bruck => bruck(team, all, cuts).await,
        Allgather::Ring | Allgather::Pairwise => ring(team, cuts.targets(all, size)).await,
    })
}

/// Algorithms that send several blocks as one message need them side by side.
async fn relayed_listed(
    algorithm: Allgather,
    team: &impl Team,
    send: Option<Source<'_>>,
    receive: &mut [Buffer],
) -> Result {
    if algorithm == Allgather::Ring {
        let mut outcome = Outcome::new();
        outcome.note(send.map_or(Ok(()), |send| deliver(send, receive[team.rank()].target())))?;
        return outcome.end(ring(team, targets(receive)).await);
    }
    let mut staging = Staging::for_blocks(receive)?;
    let (all, cuts) = staging.parts();
    let result = relayed(algorithm, team, send.or(Some(receive[team.rank()].source())), all, cuts).await;
    staging.unpack(receive);
    result
}

async fn gather_bcast(team: &impl Team, mut all: Target<'_>, cuts: Cuts<'_>) -> Result {
    let mut outcome = Outcome::new();
    outcome.note(match team.rank() {
        0 => gather::collect(team, None, cuts.targets(all.reborrow(), team.size())).await,
        rank => team.send(0, all.source().items(cuts.block(rank))).await,
    })?;
    outcome.end(bcast::tree(team, all, 0).await)
}

/// Among `members` ranks, a power of two, of which this is number `member`.
pub(super) async fn recursive_doubling(
    team: &impl Team,
    member: usize,
    members: usize,
    rank_of: impl Fn(usize) -> usize,
    mut all: Target<'_>,
    cuts: Cuts<'_>,
) -> Result {
    let mut outcome = Outcome::new();
    for distance in distances(members) {
        let [mine, theirs] = [member, member ^ distance].map(|member| cuts.span(aligned(member, distance)));
        let ((mine, theirs), peer) = (all.reborrow().two_runs(mine, theirs), rank_of(member ^ distance));
        outcome.note(exchange(team, peer, mine.into_source(), peer, theirs).await)?;
    }
    outcome.finish()
}

/// The run of `length` blocks, a power of two, that starts at a multiple of it and holds `block`.
pub(super) fn aligned(block: usize, length: usize) -> Range<usize> {
    let first = block & !(length - 1);
    first..first + length
}

/// A run of blocks that wraps round the end travels as two messages, which saves rotating through scratch.
async fn bruck(team: &impl Team, all: Target<'_>, cuts: Cuts<'_>) -> Result {
    let (rank, size) = (team.rank(), team.size());
    // Blocks are filled from this rank's to the end, and then from the start.
    let (low, high) = all.two_runs(cuts.span(0..rank), cuts.span(rank..size));
    let (mut halves, mut outcome) = ([(high, rank..size), (low, 0..rank)], Outcome::new());
    for distance in distances(size) {
        let (mut batch, length) = (Batch::new(team), distance.min(size - distance));
        let [sent, received] = [0, distance].map(|first| rank + first..rank + first + length);
        for ((half, blocks), lap) in halves.iter_mut().zip([0, size]) {
            let within = |run: &Range<usize>| {
                let [start, end] =
                    [run.start, run.end].map(|at| at.saturating_sub(lap).clamp(blocks.start, blocks.end));
                let items = [start, end].map(|block| cuts.start(block) - cuts.start(blocks.start));
                (start < end, items[0]..items[1])
            };
            let ((sends, sent), (receives, received)) = (within(&sent), within(&received));
            let (sent, received) = half.reborrow().two_runs(sent, received);
            if sends {
                batch.send(behind(rank, distance, size), sent.into_source())?;
            }
            if receives {
                batch.receive(ahead(rank, distance, size), received);
            }
        }
        outcome.note(batch.wait().await)?;
    }
    outcome.finish()
}

pub(super) async fn ring(team: &impl Team, mut blocks: Targets<'_>) -> Result {
    let (rank, size) = (team.rank(), team.size());
    let mut outcome = Outcome::new();
    let mut latest = std::mem::take(&mut blocks[rank]);
    for step in 1..size {
        let (to, from) = (ahead(rank, 1, size), behind(rank, 1, size));
        let mut next = std::mem::take(&mut blocks[behind(rank, step, size)]);
        outcome.note(exchange(team, to, latest.source(), from, next.reborrow()).await)?;
        latest = next;
    }
    outcome.finish()
}
