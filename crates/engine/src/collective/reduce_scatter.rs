//! Reduce-scatter. In place, `receive` holds the whole input, and the result lands at its start.

use ferry_datatype::{Buffer, Reduction, Side, Source, Target};

use super::blocks::{Cuts, Sources, deliver, scratch_like};
use super::halving::{Fold, halve};
use super::partial::Partial;
use super::transfers::{Outcome, Result, ahead, behind, exchange};
use super::tuning::ReduceScatter;
use super::{Team, reduce, scatter};

pub(super) async fn run(
    algorithm: ReduceScatter,
    team: &impl Team,
    send: Option<Source<'_>>,
    mut receive: Target<'_>,
    cuts: Cuts<'_>,
    reduction: &Reduction,
) -> Result {
    let (own, mut apart) = (cuts.block(team.rank()), Buffer::default());
    let (input, out) = match send {
        Some(send) => (send, receive.reborrow()),
        None => {
            apart = scratch_like(receive.source().items(own.clone()))?;
            (receive.source(), apart.target())
        }
    };
    let result = match algorithm {
        _ if team.size() == 1 => deliver(input, out),
        ReduceScatter::Pairwise => {
            pairwise(team, cuts.sources(input), Partial { reduction, input: Some(input.items(own)), out }).await
        }
        ReduceScatter::Halving => Box::pin(halving(team, input, cuts, out, reduction)).await,
        ReduceScatter::Tree => Box::pin(tree(team, input, cuts, out, reduction)).await,
    };
    receive.copy_from(apart.source());
    result
}

/// Vectors arrive from ever lower ranks, and then from the highest down. Where order matters, those from above are
/// combined apart and joined on the right at the end.
pub(super) async fn pairwise<'a>(team: &impl Team, theirs: impl Sources<'a>, mut own: Partial<'_>) -> Result {
    let (rank, size, reduction) = (team.rank(), team.size(), own.reduction);
    let (mut above, mut outcome) = (None::<Buffer>, Outcome::new());
    for step in 1..size {
        let (to, from) = (ahead(rank, step, size), behind(rank, step, size));
        let result = if from < rank || reduction.is_commutative() {
            own.add_sending(team, from, Side::Left, to, theirs(to)).await
        } else if let Some(above) = &mut above {
            Partial { reduction, input: None, out: above.target() }
                .add_sending(team, from, Side::Left, to, theirs(to))
                .await
        } else {
            exchange(team, to, theirs(to), from, above.insert(scratch_like(own.out.source())?).target()).await
        };
        outcome.note(result)?;
    }
    if let Some(above) = &mut above {
        own.combine(above.target(), Side::Right);
    }
    outcome.finish()
}

async fn halving(
    team: &impl Team,
    input: Source<'_>,
    cuts: Cuts<'_>,
    out: Target<'_>,
    reduction: &Reduction,
) -> Result {
    let (rank, fold) = (team.rank(), Fold::new(team.size()));
    let starts: Vec<_> = (0..=fold.members).map(|member| cuts.start(fold.first_rank(member))).collect();
    let (mut work, mut outcome) = (scratch_like(input)?, Outcome::new());
    outcome
        .note(halve(team, Partial { reduction, input: Some(input), out: work.target() }, Cuts::At(&starts)).await)?;
    if fold.member(rank).is_none() {
        return outcome.end(team.receive(rank + 1, out).await);
    }
    if fold.is_paired(rank) {
        team.send(rank - 1, work.source().items(cuts.block(rank - 1))).await?;
    }
    outcome.end(deliver(work.source().items(cuts.block(rank)), out))
}

async fn tree(team: &impl Team, input: Source<'_>, cuts: Cuts<'_>, out: Target<'_>, reduction: &Reduction) -> Result {
    let ((total, result), mut outcome) = (reduce::tree_in_scratch(team, input, reduction, 0).await, Outcome::new());
    outcome.note(result)?;
    outcome.end(scatter::flat(team, cuts.sources(total.source()), Some(out), 0).await)
}
