//! Virtual topologies.

use ferry_core::topology::{self, Adjacency, Edge, Graph, Grid, Topology};

use super::comm::{NewComm, hints};
use super::prelude::*;

/// A number of dimensions, whose error class is `MPI_ERR_DIMS`.
#[derive(Clone, Copy)]
pub struct Dimensions(usize);

impl Decode for Dimensions {
    fn decode(value: i64) -> Result<Self> {
        usize::decode(value).map(Dimensions).map_err(|error| error.reclassified(Class::Dims))
    }
}

fn member(comm: &Comm, argument: &str, rank: Rank) -> Result<usize> {
    rank.below(comm.size()).ok_or_else(|| comm.no_such_rank(argument, rank))
}

#[inline(always)]
pub fn topo_test(comm: Lent<Comm>, status: Out<i64>) -> Result<()> {
    let kind = match comm.topology() {
        Some(Topology::Cartesian(_)) => c::CART,
        Some(Topology::Graph(_)) => c::GRAPH,
        Some(Topology::Distributed(_)) => c::DIST_GRAPH,
        None => c::UNDEFINED,
    };
    status.write(kind.value())
}

pub fn dims_create(nnodes: i32, Dimensions(ndims): Dimensions, dims: Array<i32>) -> Result<()> {
    let mut sizes = dims.read(ndims)?;
    topology::fill_dims(nnodes, &mut sizes)?;
    dims.write(sizes)
}

fn read_grid(Dimensions(ndims): Dimensions, dims: Array<i32>, periods: Array<bool>) -> Result<Grid> {
    Grid::new(&dims.read(ndims)?, &periods.read(ndims)?)
}

pub fn cart_create(
    comm: Ref<Comm>,
    ndims: Dimensions,
    dims: Array<i32>,
    periods: Array<bool>,
    _reorder: bool,
    comm_cart: NewComm,
) -> Result<()> {
    let grid = read_grid(ndims, dims, periods)?;
    comm_cart.made_by(|| comm.with_topology(grid.nodes(), Topology::Cartesian(grid)))
}

pub fn cart_map(
    comm: Ref<Comm>,
    ndims: Dimensions,
    dims: Array<i32>,
    periods: Array<bool>,
    newrank: Out<Option<usize>>,
) -> Result<()> {
    newrank.write(comm.rank_among(read_grid(ndims, dims, periods)?.nodes())?)
}

#[inline(always)]
pub fn cartdim_get(comm: Lent<Comm>, ndims: Out<usize>) -> Result<()> {
    ndims.write(comm.grid()?.axes().len())
}

pub fn cart_get(
    comm: Ref<Comm>,
    maxdims: usize,
    dims: Array<usize>,
    periods: Array<bool>,
    coords: Array<usize>,
) -> Result<()> {
    let (axes, rank) = (comm.grid()?.axes().iter().take(maxdims), comm.rank());
    dims.write(axes.clone().map(|axis| axis.len))?;
    periods.write(axes.clone().map(|axis| axis.is_periodic))?;
    coords.write(axes.map(|axis| axis.coordinate(rank)))
}

#[inline(always)]
pub fn cart_rank(comm: Lent<Comm>, coords: Array<i64>, rank: Out<usize>) -> Result<()> {
    rank.write(comm.grid()?.rank_at(|nth| coords.get(nth))?)
}

#[inline(always)]
pub fn cart_coords(comm: Lent<Comm>, rank: Rank, maxdims: usize, coords: Array<usize>) -> Result<()> {
    let (axes, rank) = (comm.grid()?.axes(), member(&comm, "rank", rank)?);
    ensure!(maxdims >= axes.len(), Arg, "maxdims is {maxdims}: the grid has {} dimensions", axes.len());
    coords.write(axes.iter().map(|axis| axis.coordinate(rank)))
}

#[inline(always)]
pub fn cart_shift(comm: Lent<Comm>, direction: usize, disp: i64, source: Out<Rank>, dest: Out<Rank>) -> Result<()> {
    let axes = comm.grid()?.axes();
    let axis = axes
        .get(direction)
        .ok_or_else(|| error!(Arg, "direction is {direction}: the grid has {} dimensions", axes.len()))?;
    source.write(axis.shift(comm.rank(), -disp).map_or(Rank::Null, Rank::from))?;
    dest.write(axis.shift(comm.rank(), disp).map_or(Rank::Null, Rank::from))
}

pub fn cart_sub(comm: Ref<Comm>, remain_dims: Array<bool>, newcomm: NewComm) -> Result<()> {
    newcomm.made_by(|| comm.subgrid(&remain_dims.read(comm.grid()?.axes().len())?))
}

fn read_graph(comm: &Comm, nnodes: usize, index: Array<usize>, edges: Array<i32>) -> Result<Graph> {
    comm.rank_among(nnodes)?;
    Graph::new(index.read(nnodes)?, |count| edges.read(count))
}

pub fn graph_create(
    comm: Ref<Comm>,
    nnodes: usize,
    index: Array<usize>,
    edges: Array<i32>,
    _reorder: bool,
    comm_graph: NewComm,
) -> Result<()> {
    comm_graph.made_by(|| comm.with_topology(nnodes, Topology::Graph(read_graph(&comm, nnodes, index, edges)?)))
}

pub fn graph_map(
    comm: Ref<Comm>,
    nnodes: usize,
    index: Array<usize>,
    edges: Array<i32>,
    newrank: Out<Option<usize>>,
) -> Result<()> {
    newrank.write(comm.rank_among(read_graph(&comm, nnodes, index, edges)?.index().len())?)
}

pub fn graphdims_get(comm: Ref<Comm>, nnodes: Out<usize>, nedges: Out<usize>) -> Result<()> {
    nnodes.write(comm.graph()?.index().len())?;
    nedges.write(comm.graph()?.edges().len())
}

pub fn graph_get(
    comm: Ref<Comm>,
    maxindex: usize,
    maxedges: usize,
    index: Array<usize>,
    edges: Array<usize>,
) -> Result<()> {
    index.write(comm.graph()?.index().iter().copied().take(maxindex))?;
    edges.write(comm.graph()?.edges().iter().copied().take(maxedges))
}

pub fn graph_neighbors_count(comm: Ref<Comm>, rank: Rank, nneighbors: Out<usize>) -> Result<()> {
    nneighbors.write(comm.graph()?.neighbors(member(&comm, "rank", rank)?).len())
}

pub fn graph_neighbors(comm: Ref<Comm>, rank: Rank, maxneighbors: usize, neighbors: Array<usize>) -> Result<()> {
    neighbors.write(comm.graph()?.neighbors(member(&comm, "rank", rank)?).iter().copied().take(maxneighbors))
}

/// `None` for `MPI_UNWEIGHTED`.
fn weights_for(count: usize, weights: &Array<usize>) -> Result<Option<&Array<usize>>> {
    ensure!(count == 0 || !weights.is(c::WEIGHTS_EMPTY), Arg, "the weights are MPI_WEIGHTS_EMPTY, for {count} edges");
    Ok(Some(weights).filter(|weights| !weights.is(c::UNWEIGHTED)))
}

fn read_edges(
    comm: &Comm,
    argument: &str,
    count: usize,
    ranks: &Array<Rank>,
    weights: &Array<usize>,
) -> Result<Vec<Edge>> {
    let weights = weights_for(count, weights)?;
    let edge = |nth| {
        let weight = weights.map_or(Ok(1), |weights| weights.get(nth))?;
        Ok(Edge { rank: member(comm, argument, ranks.get(nth)?)?, weight })
    };
    (0..count).map(edge).collect()
}

fn distributed(comm: &Comm, adjacency: Adjacency, info: Option<Ref<Info>>) -> Result<Option<Arc<Comm>>> {
    let new = comm.with_topology(comm.size(), Topology::Distributed(adjacency))?;
    new.as_ref().zip(hints(&info)).inspect(|(new, hints)| new.set_hints(hints));
    Ok(new)
}

pub fn dist_graph_create_adjacent(
    comm: Ref<Comm>,
    indegree: usize,
    sources: Array<Rank>,
    sourceweights: Array<usize>,
    outdegree: usize,
    destinations: Array<Rank>,
    destweights: Array<usize>,
    info: Option<Ref<Info>>,
    _reorder: bool,
    comm_dist_graph: NewComm,
) -> Result<()> {
    let adjacency = Adjacency {
        sources: read_edges(&comm, "a source", indegree, &sources, &sourceweights)?,
        destinations: read_edges(&comm, "a destination", outdegree, &destinations, &destweights)?,
        is_weighted: !sourceweights.is(c::UNWEIGHTED) || !destweights.is(c::UNWEIGHTED),
    };
    comm_dist_graph.made_by(|| distributed(&comm, adjacency, info))
}

pub fn dist_graph_create(
    comm: Ref<Comm>,
    n: usize,
    sources: Array<Rank>,
    degrees: Array<usize>,
    destinations: Array<Rank>,
    weights: Array<usize>,
    info: Option<Ref<Info>>,
    _reorder: bool,
    comm_dist_graph: NewComm,
) -> Result<()> {
    let sources = (0..n).map(|nth| member(&comm, "a source", sources.get(nth)?)).collect::<Result<Vec<_>>>()?;
    let degrees = degrees.read(n)?;
    let ends = read_edges(&comm, "a destination", degrees.iter().sum(), &destinations, &weights)?;
    let starts = sources.into_iter().zip(degrees).flat_map(|(source, degree)| std::iter::repeat_n(source, degree));
    let adjacency = comm.gather_adjacency(&starts.zip(ends).collect::<Vec<_>>(), !weights.is(c::UNWEIGHTED))?;
    comm_dist_graph.made_by(|| distributed(&comm, adjacency, info))
}

pub fn dist_graph_neighbors_count(
    comm: Ref<Comm>,
    indegree: Out<usize>,
    outdegree: Out<usize>,
    weighted: Out<bool>,
) -> Result<()> {
    let adjacency = comm.adjacency()?;
    indegree.write(adjacency.sources.len())?;
    outdegree.write(adjacency.destinations.len())?;
    weighted.write(adjacency.is_weighted)
}

pub fn dist_graph_neighbors(
    comm: Ref<Comm>,
    maxindegree: usize,
    sources: Array<usize>,
    sourceweights: Array<usize>,
    maxoutdegree: usize,
    destinations: Array<usize>,
    destweights: Array<usize>,
) -> Result<()> {
    let adjacency = comm.adjacency()?;
    let write = |edges: &[Edge], most: usize, ranks: Array<usize>, weights: Array<usize>| {
        let edges = edges.iter().take(most);
        if adjacency.is_weighted
            && let Some(weights) = weights_for(edges.len(), &weights)?
        {
            weights.write(edges.clone().map(|edge| edge.weight))?;
        }
        ranks.write(edges.map(|edge| edge.rank))
    };
    write(&adjacency.sources, maxindegree, sources, sourceweights)?;
    write(&adjacency.destinations, maxoutdegree, destinations, destweights)
}
