//! Scatter.

use ferry_datatype::Target;

use super::Team;
use super::blocks::{Sources, deliver};
use super::relay::Bundle;
use super::transfers::{Batch, Outcome, Result, ahead};
use super::tree::Tree;
use super::tuning::Rooted;

/// `send` matters at the root only.
pub(super) async fn run<'a>(
    algorithm: Rooted,
    team: &impl Team,
    send: impl Sources<'a>,
    receive: Option<Target<'_>>,
    root: usize,
) -> Result {
    match algorithm {
        Rooted::Flat => flat(team, send, receive, root).await,
        Rooted::Tree => Box::pin(tree(team, send, receive, root)).await,
    }
}

pub(super) async fn flat<'a>(
    team: &impl Team,
    send: impl Sources<'a>,
    receive: Option<Target<'_>>,
    root: usize,
) -> Result {
    match team.rank() == root {
        true => deal(team, send, receive).await,
        false => team.receive(root, receive.unwrap_or_default()).await,
    }
}

/// The root's part, where it sends to every rank.
pub(super) async fn deal<'a>(team: &impl Team, send: impl Sources<'a>, own: Option<Target<'_>>) -> Result {
    deal_to(team, (0..team.size()).filter(|&to| to != team.rank()), send, own).await
}

pub(super) async fn deal_to<'a>(
    team: &impl Team,
    ranks: impl IntoIterator<Item = usize>,
    send: impl Sources<'a>,
    own: Option<Target<'_>>,
) -> Result {
    let (mut batch, mut outcome) = (Batch::new(team), Outcome::new());
    for to in ranks {
        batch.send(to, send(to))?;
    }
    outcome.note(own.map_or(Ok(()), |own| deliver(send(team.rank()), own)))?;
    outcome.end(batch.wait().await)
}

async fn tree<'a>(team: &impl Team, send: impl Sources<'a>, receive: Option<Target<'_>>, root: usize) -> Result {
    let (tree, mut bundle) = (Tree::new(team, root), Bundle::new());
    let ranks = (0..team.size()).map(|nth| ahead(root, nth, team.size()));
    if let Some(parent) = tree.parent {
        let mut room = Bundle::room(tree.reach);
        team.receive(parent, Target::of(&mut room)).await?;
        bundle.append(&room, tree.reach);
    } else {
        ranks.clone().for_each(|rank| bundle.push(send(rank)));
    }
    let (mut batch, mut outcome) = (Batch::new(team), Outcome::new());
    for child in tree.children().rev() {
        batch.send(child.rank, bundle.message(child.subtree))?;
    }
    if tree.parent.is_none() {
        for rank in ranks.skip(1).filter(|&rank| !Bundle::takes(send(rank))) {
            batch.send(rank, send(rank))?;
        }
    }
    match (receive, if tree.parent.is_none() { Some(send(root)) } else { bundle.block(0) }) {
        (Some(receive), Some(own)) => outcome.note(deliver(own, receive))?,
        (Some(receive), None) => batch.receive(root, receive),
        (None, _) => {}
    }
    outcome.end(batch.wait().await)
}
