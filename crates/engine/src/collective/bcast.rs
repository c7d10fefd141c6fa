//! Broadcast.

use ferry_datatype::Buffer;

use super::blocks::{Blocks, Parts, readable_bytes, writable_bytes};
use super::transfers::{Batch, Outcome, Result, ahead, behind};
use super::tree::Tree;
use super::tuning::{Bcast, Shape};
use super::{Team, scatter};

pub async fn bcast(team: &impl Team, data: &Buffer, root: usize) -> Result {
    run(Shape::of(team).bcast(data.len()), team, data, root).await
}

pub(super) async fn run(algorithm: Bcast, team: &impl Team, data: &Buffer, root: usize) -> Result {
    match algorithm {
        Bcast::Tree => tree(team, data, root).await,
        _ => Box::pin(in_pieces(algorithm, team, data, root)).await,
    }
}

pub(super) async fn tree(team: &impl Team, data: &Buffer, root: usize) -> Result {
    let tree = Tree::new(team, root);
    let mut outcome = Outcome::new();
    if let Some(parent) = tree.parent {
        outcome.note(team.receive(parent, data).await)?;
    }
    let mut sends = Batch::new(team);
    for child in tree.children().rev() {
        sends.send(child.rank, data)?;
    }
    outcome.end(sends.wait().await)
}

/// Cuts fall between packed bytes, the only boundaries that all members agree on.
async fn in_pieces(algorithm: Bcast, team: &impl Team, data: &Buffer, root: usize) -> Result {
    let bytes = if team.rank() == root { readable_bytes(data)? } else { writable_bytes(data)? };
    let result = match algorithm {
        Bcast::Pipeline { segment } => pipeline(team, &bytes, root, segment).await,
        _ => scatter_allgather(team, &bytes, root).await,
    };
    if team.rank() != root {
        data.copy_from(&bytes);
    }
    result
}

/// A binary tree, in which a rank passes one segment on while the next arrives.
async fn pipeline(team: &impl Team, bytes: &Buffer, root: usize, segment: usize) -> Result {
    let size = team.size();
    let position = behind(team.rank(), root, size);
    let parent = position.checked_sub(1).map(|above| ahead(root, above / 2, size));
    let (mut batch, mut outcome) = (Batch::new(team), Outcome::new());
    let mut arrived: Option<Buffer> = None;
    let mut offsets = (0..bytes.len()).step_by(segment);
    loop {
        let next = offsets.next().map(|offset| bytes.items(offset, segment.min(bytes.len() - offset)));
        if let (Some(parent), Some(next)) = (parent, &next) {
            batch.receive(parent, next);
        }
        if let Some(arrived) = &arrived {
            for child in 2 * position + 1..size.min(2 * position + 3) {
                batch.send(ahead(root, child, size), arrived)?;
            }
        }
        outcome.note(batch.wait().await)?;
        if next.is_none() {
            return outcome.finish();
        }
        arrived = next;
    }
}

/// The root deals the pieces out, and the others pass them round a ring that ends before the root, whose buffer
/// may be read-only.
async fn scatter_allgather(team: &impl Team, bytes: &Buffer, root: usize) -> Result {
    let (rank, size) = (team.rank(), team.size());
    let (parts, next, previous) = (Parts::even(bytes, size), ahead(rank, 1, size), behind(rank, 1, size));
    let (mut batch, mut outcome) = (Batch::new(team), Outcome::new());
    let own = (rank != root).then(|| parts.block(rank));
    outcome.note(scatter::flat(team, &parts, own.as_ref(), root).await)?;
    for step in 1..size {
        if rank != root {
            batch.receive(previous, &parts.block(behind(rank, step, size)));
        }
        if next != root {
            batch.send(next, &parts.block(behind(rank, step - 1, size)))?;
        }
        outcome.note(batch.wait().await)?;
    }
    outcome.finish()
}
