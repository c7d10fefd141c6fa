//! All-reduce. Each item is either computed once and copied, or computed everywhere from the same operands in the
//! same order, so all ranks get the same bits.

use ferry_datatype::{Buffer, Reduction, Side, Source, Target};

use super::blocks::{Cuts, Packed, even_targets, readable_bytes};
use super::halving::{Fold, halve};
use super::partial::{Partial, side_of};
use super::transfers::{Outcome, Result, distances};
use super::tuning::{Allreduce, Shape};
use super::{Team, allgather, bcast, reduce, reduce_scatter};
use crate::Fault;

pub fn allreduce(
    team: &impl Team,
    send: Option<Source<'_>>,
    receive: Target<'_>,
    reduction: &Reduction,
) -> impl Future<Output = Result> {
    run(Shape::of(team).allreduce(receive.len(), reduction), team, send, receive, reduction)
}

pub(super) async fn run(
    algorithm: Allreduce,
    team: &impl Team,
    input: Option<Source<'_>>,
    out: Target<'_>,
    reduction: &Reduction,
) -> Result {
    let mut partial = Partial { reduction, input, out };
    match algorithm {
        _ if team.size() == 1 => partial.settle(),
        Allreduce::RecursiveDoubling => recursive_doubling(team, &mut partial).await,
        Allreduce::Gathered => Box::pin(gathered(team, partial)).await,
        Allreduce::Tree => Box::pin(up_and_down(team, partial)).await,
        Allreduce::HalvingDoubling | Allreduce::Ring => Box::pin(split(algorithm, team, partial)).await,
    }
}

async fn split(algorithm: Allreduce, team: &impl Team, Partial { reduction, input, out }: Partial<'_>) -> Result {
    let (mut copy, mut packed) = (Buffer::default(), Packed::of(out, input.is_none())?);
    let input = input.map(|input| readable_bytes(input, 0..input.len(), &mut copy)).transpose()?;
    let bytes = Partial { reduction, input, out: packed.bytes() };
    let result = match algorithm {
        Allreduce::Ring => ring(team, bytes).await,
        _ => halving_doubling(team, bytes).await,
    };
    packed.store();
    result
}

pub(super) async fn recursive_doubling(team: &impl Team, partial: &mut Partial<'_>) -> Result {
    let (rank, fold, mut outcome) = (team.rank(), Fold::new(team.size()), Outcome::new());
    let Some(member) = fold.member(rank) else {
        team.send(rank + 1, partial.value()).await?;
        return team.receive(rank + 1, partial.out.reborrow()).await;
    };
    if fold.is_paired(rank) {
        outcome.note(partial.add(team, rank - 1, Side::Left).await)?;
    }
    for distance in distances(fold.members) {
        let peer = fold.rank(member ^ distance);
        outcome.note(partial.add_sending_own(team, peer, side_of(peer, rank), peer).await)?;
    }
    if fold.is_paired(rank) {
        outcome.note(team.send(rank - 1, partial.value()).await)?;
    }
    outcome.finish()
}

async fn gathered(team: &impl Team, mut partial: Partial<'_>) -> Result {
    let (model, mut outcome) = (partial.out.source(), Outcome::new());
    let mut all = Buffer::scratch(team.size() * model.count(), model.datatype()).map_err(|_| Fault::OutOfMemory)?;
    outcome.note(allgather::allgather(team, Some(partial.value()), all.target()).await)?;
    let total = even_targets(all.target(), team.size()).into_iter().reduce(|left, mut right| {
        partial.reduction.apply(left.source(), right.reborrow());
        right
    });
    partial.out.copy_from(total.unwrap_or_default().source());
    outcome.finish()
}

pub(super) async fn up_and_down(team: &impl Team, mut partial: Partial<'_>) -> Result {
    let mut outcome = Outcome::new();
    outcome.note(reduce::tree(team, &mut partial, 0).await)?;
    outcome.end(bcast::tree(team, partial.out, 0).await)
}

async fn halving_doubling(team: &impl Team, Partial { reduction, input, mut out }: Partial<'_>) -> Result {
    let (rank, fold) = (team.rank(), Fold::new(team.size()));
    let (cuts, mut outcome) = (Cuts::between_values(out.len(), fold.members, reduction), Outcome::new());
    outcome.note(halve(team, Partial { reduction, input, out: out.reborrow() }, cuts).await)?;
    let Some(member) = fold.member(rank) else { return outcome.end(team.receive(rank + 1, out).await) };
    let rank_of = move |other| fold.rank(other);
    outcome.note(allgather::recursive_doubling(team, member, fold.members, rank_of, out.reborrow(), cuts).await)?;
    if fold.is_paired(rank) {
        outcome.note(team.send(rank - 1, out.source()).await)?;
    }
    outcome.finish()
}

async fn ring(team: &impl Team, Partial { reduction, input, out }: Partial<'_>) -> Result {
    let (rank, size) = (team.rank(), team.size());
    let (cuts, mut outcome) = (Cuts::between_values(out.len(), size, reduction), Outcome::new());
    let mut blocks = cuts.targets(out, size);
    let mut own = std::mem::take(&mut blocks[rank]);
    let partial = Partial { reduction, input: input.map(|input| input.items(cuts.block(rank))), out: own.reborrow() };
    let theirs = |to: usize| input.map_or(blocks[to].source(), |input| input.items(cuts.block(to)));
    outcome.note(reduce_scatter::pairwise(team, theirs, partial).await)?;
    blocks[rank] = own;
    outcome.end(allgather::ring(team, blocks).await)
}
