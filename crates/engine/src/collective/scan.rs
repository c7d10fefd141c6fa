//! Inclusive and exclusive scan, by recursive doubling.

use ferry_datatype::{Buffer, Reduction};

use super::Team;
use super::blocks::{deliver, packed_copy};
use super::combine::{Combine, Side};
use super::transfers::{Outcome, Result, distances, exchange};

pub async fn scan(team: &impl Team, send: Option<&Buffer>, receive: &Buffer, reduction: &Reduction) -> Result {
    prefixes(team, 0, send.unwrap_or(receive), receive, reduction).await
}

/// Moves every input up one rank and scans those. Rank 0's `receive` is left alone.
pub async fn exscan(team: &impl Team, send: Option<&Buffer>, receive: &Buffer, reduction: &Reduction) -> Result {
    let (rank, last) = (team.rank(), team.size() - 1);
    let mut outcome = Outcome::new();
    outcome.note(match send {
        _ if last == 0 => return Ok(()),
        _ if rank == 0 => return team.send(1, send.unwrap_or(receive)).await,
        _ if rank == last => team.receive(rank - 1, receive).await,
        Some(send) => exchange(team, rank + 1, send, rank - 1, receive).await,
        None => exchange(team, rank + 1, &packed_copy(receive)?, rank - 1, receive).await,
    })?;
    outcome.end(prefixes(team, 1, receive, receive, reduction).await)
}

/// An inclusive scan over the ranks from `first` up.
async fn prefixes(team: &impl Team, first: usize, input: &Buffer, out: &Buffer, reduction: &Reduction) -> Result {
    let (rank, size) = (team.rank(), team.size());
    let (mut own, mut outcome) = (input, Outcome::new());
    for distance in distances(size - first) {
        let to = (rank + distance < size).then_some(rank + distance);
        if rank >= first + distance {
            let step = Combine { reduction, from: rank - distance, side: Side::Left, own, out };
            outcome.note(match to {
                Some(to) => step.sending_own(team, to).await,
                None => step.run(team).await,
            })?;
            own = out;
        } else if let Some(to) = to {
            team.send(to, own).await?;
        }
    }
    outcome.end(if std::ptr::eq(own, out) { Ok(()) } else { deliver(own, out) })
}
