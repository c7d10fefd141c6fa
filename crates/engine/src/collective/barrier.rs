//! Barrier synchronization.

use ferry_datatype::Buffer;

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
    let (rank, size, nothing) = (team.rank(), team.size(), Buffer::empty());
    for distance in distances(size) {
        let sending = team.send(ahead(rank, distance, size), &nothing);
        team.receive(behind(rank, distance, size), &nothing).await?;
        sending.await?;
    }
    Ok(())
}

async fn one_step(team: &impl Team) -> Result {
    let (rank, size, nothing) = (team.rank(), team.size(), Buffer::empty());
    let mut sends = Batch::new(team);
    for step in 1..size {
        sends.send(ahead(rank, step, size), &nothing)?;
    }
    for step in 1..size {
        team.receive(behind(rank, step, size), &nothing).await?;
    }
    sends.wait().await
}

async fn tree(team: &impl Team) -> Result {
    arrive(team).await?;
    bcast::tree(team, &Buffer::empty(), 0).await
}

/// Ends on rank 0 only when all have entered.
pub(super) async fn arrive(team: &impl Team) -> Result {
    let (tree, nothing) = (Tree::new(team, 0), Buffer::empty());
    for child in tree.children() {
        team.receive(child.rank, &nothing).await?;
    }
    match tree.parent {
        Some(parent) => team.send(parent, &nothing).await,
        None => Ok(()),
    }
}
