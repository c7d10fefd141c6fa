//! Distributed graph topologies, of which a process holds only its own edges.

use crate::collective::internal;
use crate::comm::Comm;
use crate::error::Result;

/// The far end of an edge.
#[derive(Clone, Copy, Debug)]
pub struct Edge {
    pub rank: usize,
    pub weight: usize,
}

pub struct Adjacency {
    pub sources: Vec<Edge>,
    pub destinations: Vec<Edge>,
    pub is_weighted: bool,
}

const INCOMING: i32 = 0;
const OUTGOING: i32 = 1;

impl Adjacency {
    /// Tells both ends of each edge, given by its source, about it. Collective.
    pub fn gather(comm: &Comm, edges: &[(usize, Edge)], is_weighted: bool) -> Result<Adjacency> {
        comm.check_intra()?;
        let mut letters = vec![Vec::new(); comm.size()];
        for &(source, Edge { rank: destination, weight }) in edges {
            letters[source].extend(internal::to_bytes([OUTGOING, destination as i32, weight as i32]));
            letters[destination].extend(internal::to_bytes([INCOMING, source as i32, weight as i32]));
        }
        let words = internal::to_words(&comm.block_on(internal::alltoallv_bytes(comm, &letters))?.concat());
        let edges = |direction| {
            let records = words.as_chunks().0.iter().filter(|[way, _, _]| *way == direction);
            records.map(|&[_, rank, weight]| Edge { rank: rank as usize, weight: weight as usize }).collect()
        };
        Ok(Adjacency { sources: edges(INCOMING), destinations: edges(OUTGOING), is_weighted })
    }
}
