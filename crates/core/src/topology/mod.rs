//! Virtual topologies. Ranks are never reordered.

mod cartesian;
mod dims;
mod distributed;
mod graph;

use std::sync::Arc;

pub use cartesian::{Axis, Grid};
pub use dims::fill_dims;
pub use distributed::{Adjacency, Edge};
pub use graph::Graph;

use crate::comm::Comm;
use crate::error::{Error, Result};
use crate::{ensure, error};

pub enum Topology {
    Cartesian(Grid),
    Graph(Graph),
    Distributed(Adjacency),
}

/// In the order of the blocks of a neighbourhood collective. `None` lies beyond the edge of a grid.
pub struct Neighbors {
    pub sources: Vec<Option<usize>>,
    pub destinations: Vec<Option<usize>>,
    pub is_cartesian: bool,
}

impl Comm {
    pub fn neighbors(&self) -> Result<Neighbors> {
        let both_ways =
            |ranks: Vec<_>, is_cartesian| Neighbors { sources: ranks.clone(), destinations: ranks, is_cartesian };
        let ends = |edges: &[Edge]| edges.iter().map(|edge| Some(edge.rank)).collect();
        Ok(match self.topology().ok_or_else(|| lacks("virtual"))? {
            Topology::Cartesian(grid) => both_ways(grid.neighbors(self.rank()), true),
            Topology::Graph(graph) => {
                both_ways(graph.neighbors(self.rank()).iter().copied().map(Some).collect(), false)
            }
            Topology::Distributed(Adjacency { sources, destinations, .. }) => {
                Neighbors { sources: ends(sources), destinations: ends(destinations), is_cartesian: false }
            }
        })
    }

    pub fn grid(&self) -> Result<&Grid> {
        if let Some(Topology::Cartesian(grid)) = self.topology() { Ok(grid) } else { Err(lacks("Cartesian")) }
    }

    pub fn graph(&self) -> Result<&Graph> {
        if let Some(Topology::Graph(graph)) = self.topology() { Ok(graph) } else { Err(lacks("graph")) }
    }

    pub fn adjacency(&self) -> Result<&Adjacency> {
        if let Some(Topology::Distributed(edges)) = self.topology() {
            Ok(edges)
        } else {
            Err(lacks("distributed graph"))
        }
    }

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
}

fn lacks(kind: &str) -> Error {
    error!(Topology, "comm has no {kind} topology")
}
