//! Gather.

use ferry_datatype::Buffer;

use super::Team;
use super::blocks::{Blocks, Parts, deliver, scratch_bytes};
use super::transfers::{Batch, Outcome, Result};
use super::tree::Tree;
use super::tuning::{Rooted, Shape};

/// `receive` holds the blocks of all ranks, and matters at the root only.
pub async fn gather(team: &impl Team, send: Option<&Buffer>, receive: &Buffer, root: usize) -> Result {
    let block = if team.rank() == root { receive.len() / team.size() } else { send.map_or(0, Buffer::len) };
    run(Shape::of(team).rooted(block), team, send, receive, root).await
}

/// Only the root knows the lengths, so no other rank can relay.
pub async fn gatherv(team: &impl Team, send: Option<&Buffer>, receive: &[Buffer], root: usize) -> Result {
    flat(team, send, receive, root).await
}

pub(super) async fn run(
    algorithm: Rooted,
    team: &impl Team,
    send: Option<&Buffer>,
    receive: &Buffer,
    root: usize,
) -> Result {
    let receive = Parts::even(receive, team.size());
    match algorithm {
        Rooted::Flat => flat(team, send, &receive, root).await,
        Rooted::Tree => Box::pin(tree(team, send, receive, root)).await,
    }
}

pub(super) async fn flat(
    team: &impl Team,
    send: Option<&Buffer>,
    receive: &(impl Blocks + ?Sized),
    root: usize,
) -> Result {
    if team.rank() != root {
        return team.send(root, send.unwrap_or(&Buffer::empty())).await;
    }
    let (mut batch, mut outcome) = (Batch::new(team), Outcome::new());
    for from in (0..team.size()).filter(|&from| from != root) {
        batch.receive(from, &receive.block(from));
    }
    if let Some(send) = send {
        outcome.note(deliver(send, &receive.block(root)))?;
    }
    outcome.end(batch.wait().await)
}

async fn tree(team: &impl Team, send: Option<&Buffer>, receive: Parts<'_>, root: usize) -> Result {
    let (tree, size) = (Tree::new(team, root), team.size());
    let own = send.cloned().unwrap_or_else(|| receive.block(root));
    let block = if tree.parent.is_some() { own.len() } else { receive.whole.len() / size };
    let collected = scratch_bytes(tree.reach * block)?;
    let subtree = Parts::even(&collected, tree.reach);
    let (mut batch, mut outcome) = (Batch::new(team), Outcome::new());
    for child in tree.children() {
        batch.receive(child.rank, &subtree.span(child.subtree));
    }
    outcome.note(deliver(&own, &subtree.block(0)))?;
    outcome.note(batch.wait().await)?;
    if let Some(parent) = tree.parent {
        return outcome.end(team.send(parent, &collected).await);
    }
    receive.span(root..size).copy_from(&subtree.span(0..size - root));
    receive.span(0..root).copy_from(&subtree.span(size - root..size));
    outcome.finish()
}
