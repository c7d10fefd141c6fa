//! Broadcast.

use ferry_datatype::{Source, Target};

use super::Team;
use super::blocks::{Packed, even_targets};
use super::transfers::{Batch, Outcome, Result, ahead, behind};
use super::tree::Tree;
use super::tuning::{Bcast, Shape};

/// The root's `data` is only read.
pub async fn bcast(team: &impl Team, data: Target<'_>, root: usize) -> Result {
    run(Shape::of(team).bcast(data.len()), team, data, root).await
}

pub(super) async fn run(algorithm: Bcast, team: &impl Team, data: Target<'_>, root: usize) -> Result {
    match algorithm {
        Bcast::Tree => tree(team, data, root).await,
        _ => Box::pin(in_pieces(algorithm, team, data, root)).await,
    }
}

pub(super) async fn tree(team: &impl Team, mut data: Target<'_>, root: usize) -> Result {
    let tree = Tree::new(team, root);
    let mut outcome = Outcome::new();
    if let Some(parent) = tree.parent {
        outcome.note(team.receive(parent, data.reborrow()).await)?;
    }
    let mut sends = Batch::new(team);
    for child in tree.children().rev() {
        sends.send(child.rank, data.source())?;
    }
    outcome.end(sends.wait().await)
}

/// Cuts fall between packed bytes, the only boundaries that all members agree on.
async fn in_pieces(algorithm: Bcast, team: &impl Team, data: Target<'_>, root: usize) -> Result {
    let mut packed = Packed::of(data, team.rank() == root)?;
    let result = match algorithm {
        Bcast::Pipeline { segment } => pipeline(team, packed.bytes(), root, segment).await,
        _ => scatter_allgather(team, packed.bytes(), root).await,
    };
    if team.rank() != root {
        packed.store();
    }
    result
}

/// A binary tree, in which a rank passes one segment on while the next arrives.
async fn pipeline(team: &impl Team, mut rest: Target<'_>, root: usize, segment: usize) -> Result {
    let size = team.size();
    let position = behind(team.rank(), root, size);
    let parent = position.checked_sub(1).map(|above| ahead(root, above / 2, size));
    let (mut arrived, mut outcome) = (Source::default(), Outcome::new());
    while !(rest.is_empty() && arrived.is_empty()) {
        let mut next = rest.split_off(segment.min(rest.len()));
        let mut batch = Batch::new(team);
        if let Some(parent) = parent.filter(|_| !next.is_empty()) {
            batch.receive(parent, next.reborrow());
        }
        for child in (2 * position + 1..size.min(2 * position + 3)).filter(|_| !arrived.is_empty()) {
            batch.send(ahead(root, child, size), arrived)?;
        }
        outcome.note(batch.wait().await)?;
        arrived = next.into_source();
    }
    outcome.finish()
}

/// The root deals the pieces out, and the others pass them round a ring that ends before the root, whose buffer
/// may be read-only.
async fn scatter_allgather(team: &impl Team, bytes: Target<'_>, root: usize) -> Result {
    let (rank, size) = (team.rank(), team.size());
    let (mut pieces, next, previous) = (even_targets(bytes, size), ahead(rank, 1, size), behind(rank, 1, size));
    let mut outcome = Outcome::new();
    outcome.note(match rank == root {
        true => super::scatter::deal(team, |to| pieces[to].source(), None).await,
        false => team.receive(root, pieces[rank].reborrow()).await,
    })?;
    let mut latest = std::mem::take(&mut pieces[rank]);
    for step in 1..size {
        let mut piece = std::mem::take(&mut pieces[behind(rank, step, size)]);
        let mut batch = Batch::new(team);
        if rank != root {
            batch.receive(previous, piece.reborrow());
        }
        if next != root {
            batch.send(next, latest.source())?;
        }
        outcome.note(batch.wait().await)?;
        latest = piece;
    }
    outcome.finish()
}
