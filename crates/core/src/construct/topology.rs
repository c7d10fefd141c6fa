//! Communicators with a virtual topology.

use std::sync::Arc;

use crate::collective::internal;
use crate::comm::Comm;
use crate::ensure;
use crate::error::Result;
use crate::topology::{Adjacency, Edge, Topology};

const INCOMING: i32 = 0;
const OUTGOING: i32 = 1;

impl Comm {
    /// This process's rank in a topology of that many nodes, if it gets one.
    pub fn rank_among(&self, nodes: usize) -> Result<Option<usize>> {
        self.check_intra()?;
        ensure!(
            nodes <= self.size(),
            Arg,
            "the topology has {nodes} nodes, but the communicator's size is {}",
            self.size()
        );
        Ok(Some(self.rank()).filter(|&rank| rank < nodes))
    }

    /// A communicator of the first `nodes` ranks. It takes no message.
    pub fn with_topology(&self, nodes: usize, topology: Topology) -> Result<Option<Arc<Comm>>> {
        self.check_intact()?;
        let (rank, context) = (self.rank_among(nodes)?, self.next_context());
        let group = || if nodes == self.size() { self.group().clone() } else { self.group().subset(0..nodes) };
        Ok(rank.map(|_| self.child(context, group(), None).shaped(topology)))
    }

    fn shaped(mut self, topology: Topology) -> Arc<Comm> {
        self.topology = Some(Arc::new(topology));
        Arc::new(self)
    }

    /// `MPI_Cart_sub`. It takes no message.
    pub fn subgrid(&self, remain: &[bool]) -> Result<Arc<Comm>> {
        self.check_intact()?;
        let (part, ranks) = self.grid()?.part_around(self.rank(), remain)?;
        let context = self.next_context().part([0, ranks[0] as u64]);
        Ok(self.child(context, self.group().subset(ranks), None).shaped(Topology::Cartesian(part)))
    }

    /// Tells both ends of each edge, given by its source, about it. Collective.
    pub fn gather_adjacency(&self, edges: &[(usize, Edge)], is_weighted: bool) -> Result<Adjacency> {
        self.check_intra()?;
        let mut letters = vec![Vec::new(); self.size()];
        for &(source, Edge { rank: destination, weight }) in edges {
            letters[source].extend(internal::to_bytes([OUTGOING, destination as i32, weight as i32]));
            letters[destination].extend(internal::to_bytes([INCOMING, source as i32, weight as i32]));
        }
        let words = internal::to_words(&self.block_on(internal::alltoallv_bytes(self, &letters))?.concat());
        let edges = |direction| {
            let records = words.as_chunks().0.iter().filter(|[way, _, _]| *way == direction);
            records.map(|&[_, rank, weight]| Edge { rank: rank as usize, weight: weight as usize }).collect()
        };
        Ok(Adjacency { sources: edges(INCOMING), destinations: edges(OUTGOING), is_weighted })
    }
}
