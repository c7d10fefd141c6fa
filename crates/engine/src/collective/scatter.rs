//! Scatter.

use ferry_datatype::Buffer;

use super::Team;
use super::blocks::{Blocks, Parts, deliver};
use super::relay::Bundle;
use super::transfers::{Batch, Outcome, Result, ahead};
use super::tree::Tree;
use super::tuning::{Rooted, Shape};

/// `send` holds the blocks of all ranks, and matters at the root only.
pub async fn scatter(team: &impl Team, send: &Buffer, receive: Option<&Buffer>, root: usize) -> Result {
    run(Shape::of(team).rooted(team.allows_short()), team, send, receive, root).await
}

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
    let (tree, mut batch, mut outcome) = (Tree::new(team, root), Batch::new(team), Outcome::new());
    let (ranks, mut bundle) = ((0..team.size()).map(|nth| ahead(root, nth, team.size())), Bundle::new());
    if let Some(parent) = tree.parent {
        let room = Bundle::room(tree.reach)?;
        team.receive(parent, &room).await?;
        bundle.append(&room, tree.reach);
    } else {
        ranks.clone().for_each(|rank| bundle.push(&send.block(rank)));
    }
    for child in tree.children().rev() {
        batch.send(child.rank, &bundle.message(child.subtree))?;
    }
    if tree.parent.is_none() {
        for rank in ranks.skip(1).filter(|&rank| !Bundle::takes(&send.block(rank))) {
            batch.send(rank, &send.block(rank))?;
        }
    }
    match (receive, if tree.parent.is_none() { Some(send.block(root)) } else { bundle.block(0) }) {
        (Some(receive), Some(own)) => outcome.note(deliver(&own, receive))?,
        (Some(receive), None) => batch.receive(root, receive),
        (None, _) => {}
    }
    outcome.end(batch.wait().await)
}
