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

pub use ferry_engine::collective::Neighbors;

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
