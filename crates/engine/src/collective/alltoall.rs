//! All-to-all scatter/gather.

use std::ops::Range;

use ferry_datatype::Buffer;

use super::Team;
use super::blocks::{Blocks, Parts, deliver, packed_copy, scratch_bytes};
use super::transfers::{Batch, Outcome, Result, ahead, behind, distances, exchange};
use super::tuning::{Alltoall, Shape, WINDOW};

/// Both buffers hold the blocks of all ranks.
pub async fn alltoall(team: &impl Team, send: Option<&Buffer>, receive: &Buffer) -> Result {
    run(Shape::of(team).alltoall(receive.len()), team, send, receive).await
}

/// Also the w form, since each block has its own datatype. Empty blocks cost no message.
pub async fn alltoallv(team: &impl Team, send: Option<&[Buffer]>, receive: &[Buffer]) -> Result {
    let rank = team.rank();
    match send {
        Some(send) => {
            pairwise(team, 1..team.size(), send, receive, Some((&send[rank], &receive[rank])), Empties::Skip).await
        }
        None => Box::pin(swap(team, receive, Empties::Skip)).await,
    }
}

pub(super) async fn run(algorithm: Alltoall, team: &impl Team, send: Option<&Buffer>, receive: &Buffer) -> Result {
    let (rank, size) = (team.rank(), team.size());
    let slots = Parts::even(receive, size);
    match (algorithm, send) {
        (Alltoall::Pairwise, Some(send)) => {
            let send = Parts::even(send, size);
            pairwise(team, 1..size, &send, &slots, Some((&send.block(rank), &slots.block(rank))), Empties::Travel).await
        }
        (Alltoall::Pairwise, None) => Box::pin(swap(team, &slots, Empties::Travel)).await,
        (Alltoall::Bruck, _) => Box::pin(bruck(team, send.unwrap_or(receive), receive)).await,
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Empties {
    Travel,
    /// Keeps sparse exchanges cheap.
    Skip,
}

impl Empties {
    fn admits(self, block: &Buffer) -> bool {
        self == Self::Travel || !block.is_empty()
    }
}

/// In step s a rank sends s places ahead on a circle of `steps.end` places, and receives from s places behind.
/// Step 0 is for a remote group, where the peer with this rank's number is another process.
/// `own` is copied while the first transfers are under way.
pub(super) async fn pairwise(
    team: &impl Team,
    steps: Range<usize>,
    send: &(impl Blocks + ?Sized),
    receive: &(impl Blocks + ?Sized),
    mut own: Option<(&Buffer, &Buffer)>,
    empties: Empties,
) -> Result {
    let (rank, size, circle) = (team.rank(), team.size(), steps.end);
    let (mut batch, mut outcome) = (Batch::new(team), Outcome::new());
    for first in (0..circle).step_by(WINDOW) {
        let steps = first.max(steps.start)..circle.min(first + WINDOW);
        for to in steps.clone().map(|step| ahead(rank, step, circle)).filter(|&to| to < size) {
            let block = send.block(to);
            if empties.admits(&block) {
                batch.send(to, &block)?;
            }
        }
        for from in steps.map(|step| behind(rank, step, circle)).filter(|&from| from < size) {
            let block = receive.block(from);
            if empties.admits(&block) {
                batch.receive(from, &block);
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
async fn swap(team: &impl Team, blocks: &(impl Blocks + ?Sized), empties: Empties) -> Result {
    let (rank, size) = (team.rank(), team.size());
    let (mut batch, mut outcome) = (Batch::new(team), Outcome::new());
    for first in (0..size).step_by(WINDOW) {
        for step in first..size.min(first + WINDOW) {
            let peer = behind(step, rank, size);
            let block = blocks.block(peer);
            if peer != rank && empties.admits(&block) {
                batch.send(peer, &packed_copy(&block)?)?;
                batch.receive(peer, &block);
            }
        }
        outcome.note(batch.wait().await)?;
    }
    outcome.finish()
}

/// A block that must go d places ahead sits at index d, and hops once for each bit of d. Blocks are small.
async fn bruck(team: &impl Team, send: &Buffer, receive: &Buffer) -> Result {
    let (rank, size) = (team.rank(), team.size());
    let block = send.len() / size;
    let mut held = send.to_vec();
    held.rotate_left(rank * block);
    let mut outcome = Outcome::new();
    for distance in distances(size) {
        let run = (distance * block).max(1);
        let outgoing = Buffer::from_bytes(&held.chunks(run).skip(1).step_by(2).collect::<Vec<_>>().concat());
        let incoming = scratch_bytes(outgoing.len())?;
        let (to, from) = (ahead(rank, distance, size), behind(rank, distance, size));
        outcome.note(exchange(team, to, &outgoing, from, &incoming).await)?;
        for (slot, arrived) in held.chunks_mut(run).skip(1).step_by(2).zip(incoming.to_vec().chunks(run)) {
            slot.copy_from_slice(arrived);
        }
    }
    // Index d now has the block from d places behind.
    let mut ordered = held.chunks(block.max(1)).rev().collect::<Vec<_>>().concat();
    ordered.rotate_left((size - 1 - rank) * block);
    outcome.end(deliver(&Buffer::from_bytes(&ordered), receive))
}
