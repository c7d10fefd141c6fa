//! Gather.

use ferry_datatype::{Source, Target};

use super::Team;
use super::blocks::{Targets, deliver};
use super::relay::Bundle;
use super::transfers::{Batch, Outcome, Result, ahead};
use super::tree::Tree;
use super::tuning::Rooted;

/// `receive` has the blocks of all ranks at the root.
pub(super) async fn run(
    algorithm: Rooted,
    team: &impl Team,
    send: Option<Source<'_>>,
    receive: Targets<'_>,
    root: usize,
) -> Result {
    match algorithm {
        Rooted::Flat => flat(team, send, receive, root).await,
        Rooted::Tree => Box::pin(tree(team, send.unwrap_or_default(), receive, root)).await,
    }
}

async fn flat(team: &impl Team, send: Option<Source<'_>>, receive: Targets<'_>, root: usize) -> Result {
    if team.rank() == root {
        collect(team, send, receive).await
    } else {
        team.send(root, send.unwrap_or_default()).await
    }
}

/// The root's part, where every rank sends to it.
pub(super) async fn collect(team: &impl Team, own: Option<Source<'_>>, mut receive: Targets<'_>) -> Result {
    let (mut batch, mut outcome) = (Batch::new(team), Outcome::new());
    for from in (0..team.size()).filter(|&from| from != team.rank()) {
        batch.receive(from, std::mem::take(&mut receive[from]));
    }
    outcome.note(deliver(own.unwrap_or_default(), receive[team.rank()].reborrow()))?;
    outcome.end(batch.wait().await)
}

async fn tree(team: &impl Team, own: Source<'_>, mut receive: Targets<'_>, root: usize) -> Result {
    let (tree, mut bundle) = (Tree::new(team, root), Bundle::new());
    let mut rooms: Vec<_> = tree.children().map(|child| Bundle::room(child.subtree.len())).collect();
    let mut bundles = Batch::new(team);
    tree.children().zip(&mut rooms).for_each(|(child, room)| bundles.receive(child.rank, Target::of(room)));
    bundles.wait().await?;
    bundle.push(own);
    tree.children().zip(&rooms).for_each(|(child, room)| bundle.append(room, child.subtree.len()));
    let (mut batch, mut outcome) = (Batch::new(team), Outcome::new());
    if let Some(parent) = tree.parent {
        batch.send(parent, bundle.message(0..tree.reach))?;
        if !Bundle::takes(own) {
            batch.send(root, own)?;
        }
        return batch.wait().await;
    }
    for nth in 0..team.size() {
        let from = ahead(root, nth, team.size());
        let slot = std::mem::take(&mut receive[from]);
        match if from == root { Some(own) } else { bundle.block(nth) } {
            Some(block) => outcome.note(deliver(block, slot))?,
            None => batch.receive(from, slot),
        }
    }
    outcome.end(batch.wait().await)
}
