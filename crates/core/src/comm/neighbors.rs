//! A communicator's virtual topology.

use super::Comm;
use crate::error;
use crate::error::{Error, Result};
use crate::topology::{Adjacency, Edge, Graph, Grid, Neighbors, Topology};

impl Comm {
    #[inline]
    pub fn neighbors(&self) -> Result<&Neighbors> {
        match self.neighbors.get() {
            Some(neighbors) => Ok(neighbors),
            None => self.find_neighbors().map(|found| &**self.neighbors.get_or_init(|| Box::new(found))),
        }
    }

    #[inline(never)]
    fn find_neighbors(&self) -> Result<Neighbors> {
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
}

fn lacks(kind: &str) -> Error {
    error!(Topology, "comm has no {kind} topology")
}
