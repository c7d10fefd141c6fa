//! Neighbourhood collectives.

use ferry_datatype::Buffer;

use super::Team;
use super::transfers::{Batch, Result};

/// `None` is a null process. The blocks between two ranks pair up in the order of the lists.
pub async fn neighbor_exchange(
    team: &impl Team,
    sends: &[(Option<usize>, Buffer)],
    receives: &mut [(Option<usize>, Buffer)],
) -> Result {
    let mut batch = Batch::new(team);
    for (to, data) in sends {
        if let Some(to) = to {
            batch.send(*to, data.source())?;
        }
    }
    for (from, into) in receives {
        if let Some(from) = from {
            batch.receive(*from, into.target());
        }
    }
    batch.wait().await
}

/// Reorders receives that are listed as the standard lists Cartesian neighbours: by dimension, lower then upper.
/// The sends stay in that order.
///
/// In a periodic dimension of size 1 or 2 both neighbours are one rank. The block that it sends first goes downward,
/// so it comes from above.
pub fn order_cartesian_receives<T>(receives: &mut [T]) {
    receives.chunks_exact_mut(2).for_each(<[T]>::reverse);
}
