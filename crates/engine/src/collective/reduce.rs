//! Reduce.

use ferry_datatype::{Buffer, Reduction};

use super::Team;
use super::blocks::{Blocks, Parts, deliver, readable_bytes, scratch_bytes, scratch_like, writable_bytes};
use super::combine::{Combine, Side};
use super::halving::{Fold, halve};
use super::transfers::{Batch, Outcome, Result};
use super::tree::Tree;
use super::tuning::{Reduce, Shape};

/// `receive` matters at the root only.
pub async fn reduce(
    team: &impl Team,
    send: Option<&Buffer>,
    receive: &Buffer,
    reduction: &Reduction,
    root: usize,
) -> Result {
    let algorithm = Shape::of(team).reduce(send.unwrap_or(receive).len(), reduction);
    run(algorithm, team, send, receive, reduction, root).await
}

pub(super) async fn run(
    algorithm: Reduce,
    team: &impl Team,
    send: Option<&Buffer>,
    receive: &Buffer,
    reduction: &Reduction,
    root: usize,
) -> Result {
    if team.size() == 1 {
        return send.map_or(Ok(()), |send| deliver(send, receive));
    }
    let (input, out) = (send.unwrap_or(receive), (team.rank() == root).then_some(receive));
    match algorithm {
        Reduce::Tree if root == 0 || reduction.is_commutative() => tree(team, input, out, reduction, root).await,
        Reduce::Tree => Box::pin(through_rank_zero(team, input, receive, reduction, root)).await,
        Reduce::HalvingGather => Box::pin(halving_gather(team, input, out, reduction, root)).await,
    }
}

/// Combines in rank order counted from the root. A rank with children works in `out`, or else in scratch.
pub(super) async fn tree(
    team: &impl Team,
    input: &Buffer,
    out: Option<&Buffer>,
    reduction: &Reduction,
    root: usize,
) -> Result {
    let tree = Tree::new(team, root);
    let partial = match out {
        _ if tree.is_leaf() => input.clone(),
        Some(out) => out.clone(),
        None => scratch_like(input)?,
    };
    let (mut own, mut outcome) = (input, Outcome::new());
    for child in tree.children() {
        outcome.note(Combine { reduction, from: child.rank, side: Side::Right, own, out: &partial }.run(team).await)?;
        own = &partial;
    }
    if let Some(parent) = tree.parent {
        outcome.note(team.send(parent, &partial).await)?;
    }
    outcome.finish()
}

/// Only a tree rooted at rank 0 keeps rank order.
async fn through_rank_zero(
    team: &impl Team,
    input: &Buffer,
    receive: &Buffer,
    reduction: &Reduction,
    root: usize,
) -> Result {
    let total = (team.rank() == 0).then(|| scratch_like(input)).transpose()?;
    let mut outcome = Outcome::new();
    outcome.note(tree(team, input, total.as_ref(), reduction, 0).await)?;
    match total {
        Some(total) => outcome.end(team.send(root, &total).await),
        None if team.rank() == root => outcome.end(team.receive(0, receive).await),
        None => outcome.finish(),
    }
}

async fn halving_gather(
    team: &impl Team,
    input: &Buffer,
    out: Option<&Buffer>,
    reduction: &Reduction,
    root: usize,
) -> Result {
    let fold = Fold::new(team.size());
    let work = out.map_or_else(|| scratch_bytes(input.len()), writable_bytes)?;
    let parts = Parts::between_values(&work, fold.members, reduction);
    let (mut batch, mut outcome) = (Batch::new(team), Outcome::new());
    outcome.note(halve(team, &readable_bytes(input)?, parts, reduction).await)?;
    if team.rank() == root {
        for member in (0..fold.members).filter(|&member| fold.rank(member) != root) {
            batch.receive(fold.rank(member), &parts.block(member));
        }
    } else if let Some(member) = fold.member(team.rank()) {
        batch.send(root, &parts.block(member))?;
    }
    outcome.note(batch.wait().await)?;
    if let Some(out) = out {
        out.copy_from(&work);
    }
    outcome.finish()
}
