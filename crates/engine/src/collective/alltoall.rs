//! All-to-all scatter/gather.

use std::ops::Range;

use ferry_datatype::{Buffer, Source, Target};

use super::Team;
use super::blocks::{Sources, deliver, even_sources, even_targets, listed, packed_copy, targets};
use super::transfers::{Batch, Outcome, Result, ahead, behind, distances, exchange};
use super::tuning::{Alltoall, Shape, WINDOW};

/// Both buffers hold the blocks of all ranks.
pub async fn alltoall(team: &impl Team, send: Option<Source<'_>>, receive: Target<'_>) -> Result {
    run(Shape::of(team).alltoall(receive.len()), team, send, receive).await
}

/// Also the w form, since each block has its own datatype. Empty blocks cost no message.
pub async fn alltoallv(team: &impl Team, send: Option<&[Buffer]>, receive: &mut [Buffer]) -> Result {
    direct(team, send.map(listed), &mut targets(receive), Empties::Skip).await
}

pub(super) async fn run(
    algorithm: Alltoall,
    team: &impl Team,
    send: Option<Source<'_>>,
    receive: Target<'_>,
) -> Result {
    let size = team.size();
    match algorithm {
        Alltoall::Pairwise => {
            direct(team, send.map(|send| even_sources(send, size)), &mut even_targets(receive, size), Empties::Travel)
                .await
        }
        Alltoall::Bruck => Box::pin(bruck(team, send.unwrap_or(receive.source()).to_vec(), receive)).await,
    }
}

async fn direct<'a>(
    team: &impl Team,
    send: Option<impl Sources<'a>>,
    receive: &mut [Target<'_>],
    empties: Empties,
) -> Result {
    let Some(send) = send else { return Box::pin(swap(team, receive, empties)).await };
    let own = Some((send(team.rank()), std::mem::take(&mut receive[team.rank()])));
    pairwise(team, 1..team.size(), send, receive, own, empties).await
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Empties {
    Travel,
    /// Keeps sparse exchanges cheap.
    Skip,
}

impl Empties {
    fn admits(self, block: Source<'_>) -> bool {
        self == Self::Travel || !block.is_empty()
    }
}

/// In step s a rank sends s places ahead on a circle of `steps.end` places, and receives from s places behind.
/// Step 0 is for a remote group, where the peer with this rank's number is another process.
/// `own` is copied while the first transfers are under way.
pub(super) async fn pairwise<'a>(
    team: &impl Team,
    steps: Range<usize>,
    send: impl Sources<'a>,
    receive: &mut [Target<'_>],
    mut own: Option<(Source<'_>, Target<'_>)>,
    empties: Empties,
) -> Result {
    let (rank, size, circle) = (team.rank(), team.size(), steps.end);
    let mut outcome = Outcome::new();
    for first in (0..circle).step_by(WINDOW) {
        let (mut batch, steps) = (Batch::new(team), first.max(steps.start)..circle.min(first + WINDOW));
        for to in steps.clone().map(|step| ahead(rank, step, circle)).filter(|&to| to < size) {
            let block = send(to);
            if empties.admits(block) {
                batch.send(to, block)?;
            }
        }
        for from in steps.map(|step| behind(rank, step, circle)).filter(|&from| from < size) {
            let block = std::mem::take(&mut receive[from]);
            if empties.admits(block.source()) {
                batch.receive(from, block);
            }
        }
        if let Some((data, slot)) = own.take() {
            outcome.note(deliver(data, slot))?;
        }
        outcome.note(batch.wait().await)?;
    }
    outcome.finish()
}

/// In place: in step s the ranks whose sum is s swap blocks, so only one window of blocks is ever copied aside.
async fn swap(team: &impl Team, blocks: &mut [Target<'_>], empties: Empties) -> Result {
    let (rank, size, mut outcome) = (team.rank(), team.size(), Outcome::new());
    for first in (0..size).step_by(WINDOW) {
        let peers = (first..size.min(first + WINDOW)).map(|step| behind(step, rank, size));
        let peers = peers.filter(|&peer| peer != rank && empties.admits(blocks[peer].source()));
        let copies = peers.map(|peer| Ok((peer, packed_copy(blocks[peer].source())?))).collect::<Result<Vec<_>>>()?;
        let mut batch = Batch::new(team);
        for (peer, copy) in &copies {
            batch.send(*peer, copy.source())?;
            batch.receive(*peer, std::mem::take(&mut blocks[*peer]));
        }
        outcome.note(batch.wait().await)?;
    }
    outcome.finish()
}

/// A block that must go d places ahead sits at index d, and hops once for each bit of d. Blocks are small.
async fn bruck(team: &impl Team, mut held: Vec<u8>, receive: Target<'_>) -> Result {
    let (rank, size) = (team.rank(), team.size());
    let block = held.len() / size;
    held.rotate_left(rank * block);
    let mut outcome = Outcome::new();
    for distance in distances(size) {
        let run = (distance * block).max(1);
        let outgoing = held.chunks(run).skip(1).step_by(2).collect::<Vec<_>>().concat();
        let mut incoming = vec![0; outgoing.len()];
        let (to, from) = (ahead(rank, distance, size), behind(rank, distance, size));
        outcome.note(exchange(team, to, Source::of(&outgoing), from, Target::of(&mut incoming)).await)?;
        for (slot, arrived) in held.chunks_mut(run).skip(1).step_by(2).zip(incoming.chunks(run)) {
            slot.copy_from_slice(arrived);
        }
    }
    // Index d now has the block from d places behind.
    let mut ordered = held.chunks(block.max(1)).rev().collect::<Vec<_>>().concat();
    ordered.rotate_left((size - 1 - rank) * block);
    outcome.end(deliver(Source::of(&ordered), receive))
}
