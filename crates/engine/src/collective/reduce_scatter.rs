//! Reduce-scatter. In place, `receive` holds the whole input, and the result lands at its start.

use ferry_datatype::{Buffer, Reduction};

use super::blocks::{Blocks, Parts, deliver, scratch_like, starts};
use super::combine::{Combine, Side};
use super::halving::{Fold, halve};
use super::transfers::{Outcome, Result, ahead, behind, exchange};
use super::tuning::{ReduceScatter, Shape};
use super::{Team, reduce, scatter};

/// `counts` has the number of items that each rank gets.
pub async fn reduce_scatter(
    team: &impl Team,
    send: Option<&Buffer>,
    receive: &Buffer,
    counts: &[usize],
    reduction: &Reduction,
) -> Result {
    let (input, starts) = (send.unwrap_or(receive), starts(counts.iter().copied()));
    let algorithm = Shape::of(team).reduce_scatter(input.len(), reduction);
    run(algorithm, team, Parts::at(input, &starts), send.map(|_| receive), reduction).await
}

pub async fn reduce_scatter_block(
    team: &impl Team,
    send: Option<&Buffer>,
    receive: &Buffer,
    reduction: &Reduction,
) -> Result {
    let input = send.unwrap_or(receive);
    let algorithm = Shape::of(team).reduce_scatter(input.len(), reduction);
    run(algorithm, team, Parts::even(input, team.size()), send.map(|_| receive), reduction).await
}

pub(super) async fn run(
    algorithm: ReduceScatter,
    team: &impl Team,
    input: Parts<'_>,
    receive: Option<&Buffer>,
    reduction: &Reduction,
) -> Result {
    let out = receive.map_or_else(|| scratch_like(&input.block(team.rank())), |receive| Ok(receive.clone()))?;
    let result = match algorithm {
        _ if team.size() == 1 => deliver(input.whole, &out),
        ReduceScatter::Pairwise => pairwise(team, input, &out, reduction).await,
        ReduceScatter::Halving => Box::pin(halving(team, input, &out, reduction)).await,
        ReduceScatter::Tree => Box::pin(tree(team, input, &out, reduction)).await,
    };
    if receive.is_none() {
        input.whole.items(0, out.count()).copy_from(&out);
    }
    result
}

/// Vectors arrive from ever lower ranks, and then from the highest down. Where order matters, those from above are
/// combined apart and joined on the right at the end. `out` may be this rank's block of `input`.
pub(super) async fn pairwise(team: &impl Team, input: Parts<'_>, out: &Buffer, reduction: &Reduction) -> Result {
    let (rank, size) = (team.rank(), team.size());
    let (mine, mut outcome) = (input.block(rank), Outcome::new());
    let (mut own, mut above) = (&mine, None);
    for step in 1..size {
        let (to, from, side) = (ahead(rank, step, size), behind(rank, step, size), Side::Left);
        let block = input.block(to);
        let result = if from < rank || reduction.is_commutative() {
            let own = std::mem::replace(&mut own, out);
            Combine { reduction, from, side, own, out }.sending(team, to, &block).await
        } else if let Some(above) = &above {
            Combine { reduction, from, side, own: above, out: above }.sending(team, to, &block).await
        } else {
            exchange(team, to, &block, from, above.insert(scratch_like(out)?)).await
        };
        outcome.note(result)?;
    }
    if let Some(above) = above {
        reduction.apply(own, &above);
        out.copy_from(&above);
    }
    outcome.finish()
}

async fn halving(team: &impl Team, input: Parts<'_>, out: &Buffer, reduction: &Reduction) -> Result {
    let (rank, fold) = (team.rank(), Fold::new(team.size()));
    let work = scratch_like(input.whole)?;
    let starts: Vec<_> = (0..=fold.members).map(|member| input.start(fold.first_rank(member))).collect();
    let mut outcome = Outcome::new();
    outcome.note(halve(team, input.whole, Parts::at(&work, &starts), reduction).await)?;
    if fold.member(rank).is_none() {
        return outcome.end(team.receive(rank + 1, out).await);
    }
    if fold.is_paired(rank) {
        team.send(rank - 1, &input.over(&work).block(rank - 1)).await?;
    }
    outcome.end(deliver(&input.over(&work).block(rank), out))
}

async fn tree(team: &impl Team, input: Parts<'_>, out: &Buffer, reduction: &Reduction) -> Result {
    let total = (team.rank() == 0).then(|| scratch_like(input.whole)).transpose()?;
    let mut outcome = Outcome::new();
    outcome.note(reduce::tree(team, input.whole, total.as_ref(), reduction, 0).await)?;
    outcome.end(scatter::flat(team, &input.over(total.as_ref().unwrap_or(input.whole)), Some(out), 0).await)
}
