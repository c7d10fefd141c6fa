//! Scatter.

use ferry_datatype::Buffer;

use super::Team;
use super::blocks::{Blocks, Parts, deliver, scratch_bytes};
use super::transfers::{Batch, Outcome, Result};
use super::tree::Tree;
use super::tuning::{Rooted, Shape};

/// `send` holds the blocks of all ranks, and matters at the root only.
pub async fn scatter(team: &impl Team, send: &Buffer, receive: Option<&Buffer>, root: usize) -> Result {
    let block = if team.rank() == root { send.len() / team.size() } else { receive.map_or(0, Buffer::len) };
    run(Shape::of(team).rooted(block), team, send, receive, root).await
}

/// Only the root knows the lengths, so no other rank can relay.
pub async fn scatterv(team: &impl Team, send: &[Buffer], receive: Option<&Buffer>, root: usize) -> Result {
    flat(team, send, receive, root).await
}

pub(super) async fn run(
    algorithm: Rooted,
    team: &impl Team,
    send: &Buffer,
    receive: Option<&Buffer>,
    root: usize,
) -> Result {
    let send = Parts::even(send, team.size());
    match algorithm {
        Rooted::Flat => flat(team, &send, receive, root).await,
        Rooted::Tree => Box::pin(tree(team, send, receive, root)).await,
    }
}

pub(super) async fn flat(
    team: &impl Team,
    send: &(impl Blocks + ?Sized),
    receive: Option<&Buffer>,
    root: usize,
) -> Result {
    if team.rank() != root {
        return team.receive(root, receive.unwrap_or(&Buffer::empty())).await;
    }
    let (mut batch, mut outcome) = (Batch::new(team), Outcome::new());
    for to in (0..team.size()).filter(|&to| to != root) {
        batch.send(to, &send.block(to))?;
    }
    if let Some(receive) = receive {
        outcome.note(deliver(&send.block(root), receive))?;
    }
    outcome.end(batch.wait().await)
}

async fn tree(team: &impl Team, send: Parts<'_>, receive: Option<&Buffer>, root: usize) -> Result {
    let (tree, size) = (Tree::new(team, root), team.size());
    let block = if tree.parent.is_some() { receive.map_or(0, Buffer::len) } else { send.whole.len() / size };
    let share = scratch_bytes(tree.reach * block)?;
    let subtree = Parts::even(&share, tree.reach);
    let (mut batch, mut outcome) = (Batch::new(team), Outcome::new());
    if let Some(parent) = tree.parent {
        outcome.note(team.receive(parent, &share).await)?;
    } else {
        subtree.span(0..size - root).copy_from(&send.span(root..size));
        subtree.span(size - root..size).copy_from(&send.span(0..root));
    }
    for child in tree.children().rev() {
        batch.send(child.rank, &subtree.span(child.subtree))?;
    }
    if let Some(receive) = receive {
        outcome.note(deliver(&subtree.block(0), receive))?;
    }
    outcome.end(batch.wait().await)
}
