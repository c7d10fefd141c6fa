//! Virtual topologies. Ranks are never reordered.

mod cartesian;
mod dims;
mod graph;

pub use cartesian::{Axis, Grid};
pub use dims::fill_dims;
pub use graph::Graph;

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

/// The far end of an edge.
#[derive(Clone, Copy, Debug)]
pub struct Edge {
    pub rank: usize,
    pub weight: usize,
}

/// Of a distributed graph, a process holds only its own edges.
pub struct Adjacency {
    pub sources: Vec<Edge>,
    pub destinations: Vec<Edge>,
    pub is_weighted: bool,
}
