//! Gather.

use ferry_datatype::Buffer;

use super::Team;
use super::blocks::{Blocks, Parts, deliver};
use super::relay::Bundle;
use super::transfers::{Batch, Outcome, Result, ahead};
use super::tree::Tree;
use super::tuning::{Rooted, Shape};

/// `receive` holds the blocks of all ranks, and matters at the root only.
pub async fn gather(team: &impl Team, send: Option<&Buffer>, receive: &Buffer, root: usize) -> Result {
    run(Shape::of(team).rooted(team.allows_short()), team, send, receive, root).await
}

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
    let (tree, mut batch, mut outcome) = (Tree::new(team, root), Batch::new(team), Outcome::new());
    let rooms = tree.children().map(|child| Bundle::room(child.subtree.len())).collect::<Result<Vec<_>>>()?;
    tree.children().zip(&rooms).for_each(|(child, room)| batch.receive(child.rank, room));
    batch.wait().await?;
    let (own, mut bundle) = (send.cloned().unwrap_or_default(), Bundle::new());
    bundle.push(&own);
    tree.children().zip(&rooms).for_each(|(child, room)| bundle.append(room, child.subtree.len()));
    if let Some(parent) = tree.parent {
        batch.send(parent, &bundle.message(0..tree.reach))?;
        if !Bundle::takes(&own) {
            batch.send(root, &own)?;
        }
        return batch.wait().await;
    }
    outcome.note(deliver(&own, &receive.block(root)))?;
    for nth in 1..team.size() {
        let from = ahead(root, nth, team.size());
        match bundle.block(nth) {
            Some(block) => outcome.note(deliver(&block, &receive.block(from)))?,
            None => batch.receive(from, &receive.block(from)),
        }
    }
    outcome.end(batch.wait().await)
}
