//! Graph topologies, of which every process holds the whole.

use crate::error::Result;
use crate::{ensure, error};

pub struct Graph {
    /// Where each node's neighbours end in `edges`.
    index: Vec<usize>,
    edges: Vec<usize>,
}

impl Graph {
    /// `read_edges` is given their number.
    pub fn new(index: Vec<usize>, read_edges: impl FnOnce(usize) -> Result<Vec<i32>>) -> Result<Graph> {
        ensure!(index.is_sorted(), Arg, "index holds running totals of neighbours, so it cannot decrease");
        let node = |(nth, edge): (usize, i32)| {
            let node = usize::try_from(edge).ok().filter(|&node| node < index.len());
            node.ok_or_else(|| error!(Topology, "edges[{nth}] is {edge}: the graph has nodes 0 to {}", index.len() - 1))
        };
        let edges = read_edges(index.last().copied().unwrap_or(0))?;
        let edges = edges.into_iter().enumerate().map(node).collect::<Result<_>>()?;
        Ok(Graph { index, edges })
    }

    pub fn index(&self) -> &[usize] {
        &self.index
    }

    pub fn edges(&self) -> &[usize] {
        &self.edges
    }

    pub fn neighbors(&self, node: usize) -> &[usize] {
        &self.edges[node.checked_sub(1).map_or(0, |previous| self.index[previous])..self.index[node]]
    }
}
