//! Inclusive and exclusive scan, by recursive doubling.

use ferry_datatype::{Reduction, Side, Source, Target};

use super::Team;
use super::blocks::{packed_copy, scratch_like};
use super::partial::Partial;
use super::transfers::{Outcome, Result, distances, exchange};

pub async fn scan(team: &impl Team, input: Option<Source<'_>>, out: Target<'_>, reduction: &Reduction) -> Result {
    prefixes(team, 0, Partial { reduction, input, out }).await
}

/// Moves every input up one rank and scans those. Rank 0's `out` is left alone.
pub async fn exscan(team: &impl Team, send: Option<Source<'_>>, mut out: Target<'_>, reduction: &Reduction) -> Result {
    let (rank, last) = (team.rank(), team.size() - 1);
    let mut outcome = Outcome::new();
    outcome.note(match send {
        _ if last == 0 => return Ok(()),
        _ if rank == 0 => return team.send(1, send.unwrap_or(out.source())).await,
        _ if rank == last => team.receive(rank - 1, out.reborrow()).await,
        Some(send) => exchange(team, rank + 1, send, rank - 1, out.reborrow()).await,
        None => exchange(team, rank + 1, packed_copy(out.source())?.source(), rank - 1, out.reborrow()).await,
    })?;
    outcome.end(prefixes(team, 1, Partial { reduction, input: None, out }).await)
}

/// An inclusive scan over the ranks from `first` up.
async fn prefixes(team: &impl Team, first: usize, mut partial: Partial<'_>) -> Result {
    let (rank, size, mut outcome) = (team.rank(), team.size(), Outcome::new());
    for distance in distances(size - first) {
        let to = (rank + distance < size).then_some(rank + distance);
        match (rank.checked_sub(distance).filter(|&from| from >= first), to) {
            (Some(from), Some(to)) => outcome.note(partial.add_sending_own(team, from, Side::Left, to).await)?,
            (Some(from), None) => outcome.note(partial.add(team, from, Side::Left).await)?,
            (None, Some(to)) => team.send(to, partial.value()).await?,
            (None, None) => {}
        }
    }
    outcome.end(partial.settle())
}

/// Each rank passes the total on to the next, which combines from left to right.
pub(super) async fn chain(team: &impl Team, mut partial: Partial<'_>, is_inclusive: bool) -> Result {
    let (rank, mut outcome) = (team.rank(), Outcome::new());
    if is_inclusive {
        outcome.note(if rank > 0 { partial.add(team, rank - 1, Side::Left).await } else { Ok(()) })?;
        if rank + 1 < team.size() {
            team.send(rank + 1, partial.value()).await?;
        }
        return outcome.end(partial.settle());
    }
    let (mut before, mut after) = (scratch_like(partial.value())?, scratch_like(partial.value())?);
    after.target().copy_from(partial.value());
    if rank > 0 {
        outcome.note(team.receive(rank - 1, before.target()).await)?;
        partial.reduction.apply(before.source(), after.target());
    }
    if rank + 1 < team.size() {
        team.send(rank + 1, after.source()).await?;
    }
    if rank > 0 {
        partial.out.copy_from(before.source());
    }
    outcome.finish()
}
