//! Reduce.

use ferry_datatype::{Buffer, Reduction, Side, Source, Target};

use super::Team;
use super::blocks::{Cuts, Packed, bytes_beside, readable_bytes, scratch_if};
use super::halving::{Fold, halve};
use super::partial::Partial;
use super::transfers::{Batch, Outcome, Result};
use super::tree::Tree;
use super::tuning::{Reduce, Shape};

/// `receive` is written at the root only.
pub async fn reduce(
    team: &impl Team,
    send: Option<Source<'_>>,
    receive: Target<'_>,
    reduction: &Reduction,
    root: usize,
) -> Result {
    let algorithm = Shape::of(team).reduce(send.unwrap_or(receive.source()).len(), reduction);
    run(algorithm, team, send, receive, reduction, root).await
}

pub(super) async fn run(
    algorithm: Reduce,
    team: &impl Team,
    input: Option<Source<'_>>,
    out: Target<'_>,
    reduction: &Reduction,
    root: usize,
) -> Result {
    let (mut partial, is_root) = (Partial { reduction, input, out }, team.rank() == root);
    match algorithm {
        _ if team.size() == 1 => partial.settle(),
        Reduce::Tree if root != 0 && !reduction.is_commutative() => {
            Box::pin(through_rank_zero(team, partial, root)).await
        }
        Reduce::Tree if is_root => tree(team, &mut partial, root).await,
        Reduce::Tree => tree_in_scratch(team, partial.value(), reduction, root).await.1,
        Reduce::HalvingGather if is_root => Box::pin(halving_at_root(team, partial)).await,
        Reduce::HalvingGather => Box::pin(halving_elsewhere(team, partial.value(), reduction, root)).await,
    }
}

/// Combines in rank order counted from the root. Only a rank with children writes to the output.
pub(super) async fn tree(team: &impl Team, partial: &mut Partial<'_>, root: usize) -> Result {
    let (tree, mut outcome) = (Tree::new(team, root), Outcome::new());
    for child in tree.children() {
        outcome.note(partial.add(team, child.rank, Side::Right).await)?;
    }
    if let Some(parent) = tree.parent {
        outcome.note(team.send(parent, partial.value()).await)?;
    }
    outcome.finish()
}

/// Also gives the total, at the root.
pub(super) async fn tree_in_scratch(
    team: &impl Team,
    input: Source<'_>,
    reduction: &Reduction,
    root: usize,
) -> (Buffer, Result) {
    let mut total = match scratch_if(!Tree::new(team, root).is_leaf(), input) {
        Ok(total) => total,
        Err(fault) => return (Buffer::default(), Err(fault)),
    };
    let result = tree(team, &mut Partial { reduction, input: Some(input), out: total.target() }, root).await;
    (total, result)
}

/// Only a tree rooted at rank 0 keeps rank order.
async fn through_rank_zero(team: &impl Team, partial: Partial<'_>, root: usize) -> Result {
    let ((total, result), mut outcome) =
        (tree_in_scratch(team, partial.value(), partial.reduction, 0).await, Outcome::new());
    outcome.note(result)?;
    match team.rank() {
        0 => outcome.end(team.send(root, total.source()).await),
        rank if rank == root => outcome.end(team.receive(0, partial.out).await),
        _ => outcome.finish(),
    }
}

async fn halving_at_root(team: &impl Team, Partial { reduction, input, out }: Partial<'_>) -> Result {
    let (fold, mut outcome) = (Fold::new(team.size()), Outcome::new());
    let cuts = Cuts::between_values(out.len(), fold.members, reduction);
    let (mut copy, mut packed) = (Buffer::default(), Packed::of(out, input.is_none())?);
    let input = input.map(|input| readable_bytes(input, 0..input.len(), &mut copy)).transpose()?;
    outcome.note(halve(team, Partial { reduction, input, out: packed.bytes() }, cuts).await)?;
    let mut batch = Batch::new(team);
    for (member, block) in cuts.targets(packed.bytes(), fold.members).into_iter().enumerate() {
        if fold.rank(member) != team.rank() {
            batch.receive(fold.rank(member), block);
        }
    }
    outcome.note(batch.wait().await)?;
    packed.store();
    outcome.finish()
}

async fn halving_elsewhere(team: &impl Team, input: Source<'_>, reduction: &Reduction, root: usize) -> Result {
    let (fold, mut outcome) = (Fold::new(team.size()), Outcome::new());
    let cuts = Cuts::between_values(input.len(), fold.members, reduction);
    let (mut copy, mut work) = (Buffer::default(), bytes_beside(input, input.len())?);
    let input = Some(readable_bytes(input, 0..input.len(), &mut copy)?);
    outcome.note(halve(team, Partial { reduction, input, out: work.target() }, cuts).await)?;
    let Some(member) = fold.member(team.rank()) else { return outcome.finish() };
    outcome.end(team.send(root, work.source().items(cuts.block(member))).await)
}
