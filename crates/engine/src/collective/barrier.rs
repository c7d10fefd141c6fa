//! Barrier synchronization.

use ferry_datatype::{Source, Target};

use super::transfers::{Batch, Result, ahead, behind, distances};
use super::tree::Tree;
use super::tuning::{Barrier, Shape};
use super::{Team, bcast};

pub async fn barrier(team: &impl Team) -> Result {
    run(Shape::of(team).barrier(), team).await
}

pub(super) async fn run(algorithm: Barrier, team: &impl Team) -> Result {
    match algorithm {
        Barrier::Dissemination => dissemination(team).await,
        Barrier::OneStep => Box::pin(one_step(team)).await,
        Barrier::Tree => Box::pin(tree(team)).await,
    }
}

async fn dissemination(team: &impl Team) -> Result {
    let (rank, size) = (team.rank(), team.size());
    for distance in distances(size) {
        let sending = team.send(ahead(rank, distance, size), Source::default());
        team.receive(behind(rank, distance, size), Target::default()).await?;
        sending.await?;
    }
    Ok(())
}

async fn one_step(team: &impl Team) -> Result {
    let (rank, size) = (team.rank(), team.size());
    let mut sends = Batch::new(team);
    for step in 1..size {
        sends.send(ahead(rank, step, size), Source::default())?;
    }
    for step in 1..size {
        team.receive(behind(rank, step, size), Target::default()).await?;
    }
    sends.wait().await
}

async fn tree(team: &impl Team) -> Result {
    arrive(team).await?;
    bcast::tree(team, Target::default(), 0).await
}

/// Ends on rank 0 only when all have entered.
pub(super) async fn arrive(team: &impl Team) -> Result {
    let tree = Tree::new(team, 0);
    for child in tree.children() {
        team.receive(child.rank, Target::default()).await?;
    }
    match tree.parent {
        Some(parent) => team.send(parent, Source::default()).await,
        None => Ok(()),
    }
}
