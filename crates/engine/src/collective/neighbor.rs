//! Neighbourhood collectives.

use ferry_datatype::Buffer;

use super::Team;
use super::transfers::{Batch, Result};

/// A rank's neighbours. `None` is a null process.
pub struct Neighbors {
    pub sources: Vec<Option<usize>>,
    pub destinations: Vec<Option<usize>>,
    /// They are listed by dimension, lower then upper.
    pub is_cartesian: bool,
}

/// With a block for each destination, and one for each source. Those between two ranks pair up in the order of the lists.
pub async fn neighbor_exchange(
    team: &impl Team,
    neighbors: &Neighbors,
    sends: &[Buffer],
    receives: &mut [Buffer],
) -> Result {
    let mut batch = Batch::new(team);
    for (to, data) in neighbors.destinations.iter().zip(sends) {
        if let Some(to) = to {
            batch.send(*to, data.source())?;
        }
    }
    // In a periodic dimension of size 1 or 2 both neighbours are one rank. The block that it sends first goes downward,
    // so it comes from above.
    let run = if neighbors.is_cartesian { 2 } else { 1 };
    for (sources, blocks) in neighbors.sources.chunks(run).zip(receives.chunks_mut(run)) {
        for (from, into) in sources.iter().zip(blocks).rev() {
            if let Some(from) = from {
                batch.receive(*from, into.target());
            }
        }
    }
    batch.wait().await
}
