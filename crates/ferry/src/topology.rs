//! Communicators whose ranks have neighbours.

use std::ffi::c_int;
use std::ops::Deref;

use crate::error::{check, ensure, int, ints, output};
use crate::ragged::room;
use crate::raw::*;
use crate::reduction::share;
use crate::{Comm, Funneled, Items, Level, Plain, Ragged, Result};

/// A communicator in which each rank has sources and destinations.
///
/// ```
/// # fn main() -> ferry::Result<()> {
/// ferry::launch(3)?;
/// let world = ferry::init()?;
/// let (before, next) = ((world.rank() + 2) % 3, (world.rank() + 1) % 3);
/// assert_eq!(world.graph(&[before], &[next])?.neighbor_all_gather(&world.rank())?, [before]);
/// # Ok(()) }
/// ```
pub struct Graph<L = Funneled> {
    comm: Comm<L>,
    sources: usize,
    destinations: usize,
}

/// A grid of ranks with `N` axes. As a [`Graph`], its neighbours are the one before and the one after on each axis.
///
/// ```
/// # fn main() -> ferry::Result<()> {
/// ferry::launch(4)?;
/// let grid = ferry::init()?.cartesian([0, 0], [false, true])?;
/// assert_eq!(grid.shape(), [2, 2]);
/// let (above, _below) = grid.shift(0, 1)?;
/// assert_eq!(above.is_none(), grid.coordinates()[0] == 0);
/// # Ok(()) }
/// ```
pub struct Cartesian<const N: usize, L = Funneled> {
    graph: Graph<L>,
    shape: [usize; N],
    coordinates: [usize; N],
}

/// # Topologies
impl<L: Level> Comm<L> {
    /// Arranges all ranks in a grid, perhaps in a new order. A 0 in `shape` leaves that length to MPI. Collective.
    pub fn cartesian<const N: usize>(&self, shape: [usize; N], periodic: [bool; N]) -> Result<Cartesian<N, L>> {
        let (axes, mut shape, periodic, mut place) = (int(N), shape.map(int), periodic.map(c_int::from), [0; N]);
        // SAFETY: each array has an entry for each axis, and the grid has a place for every rank.
        let comm = unsafe {
            check(MPI_Dims_create(int(self.size()), axes, shape.as_mut_ptr()))?;
            let comm =
                self.derive(|comm, new| MPI_Cart_create(comm, axes, shape.as_ptr(), periodic.as_ptr(), 1, new))?;
            check(MPI_Cart_coords(comm.raw, int(comm.rank()), axes, place.as_mut_ptr())).map(|()| comm)?
        };
        let [shape, coordinates] = [shape, place].map(|all| all.map(|one| one as usize));
        Ok(Cartesian { graph: Graph { comm, sources: 2 * N, destinations: 2 * N }, shape, coordinates })
    }

    /// Names the ranks that this one receives from and sends to. The ranks keep their numbers. Collective.
    pub fn graph(&self, sources: &[usize], destinations: &[usize]) -> Result<Graph<L>> {
        let (from, to, none) = (ints(sources)?, ints(destinations)?, MPI_UNWEIGHTED);
        let (ins, outs, info) = (int(from.len()), int(to.len()), MPI_INFO_NULL);
        // SAFETY: the arrays have those lengths, and every rank is a member.
        let comm = unsafe {
            self.derive(|comm, new| {
                MPI_Dist_graph_create_adjacent(comm, ins, from.as_ptr(), none, outs, to.as_ptr(), none, info, 0, new)
            })?
        };
        Ok(Graph { comm, sources: sources.len(), destinations: destinations.len() })
    }
}

impl<const N: usize, L: Level> Cartesian<N, L> {
    /// The number of ranks along each axis.
    pub fn shape(&self) -> [usize; N] {
        self.shape
    }

    /// This rank's place.
    pub fn coordinates(&self) -> [usize; N] {
        self.coordinates
    }

    /// The rank in that place. A periodic axis wraps around.
    pub fn rank_at(&self, coordinates: [i32; N]) -> Result<usize> {
        // SAFETY: the array has an entry for each axis.
        output(|rank| unsafe { MPI_Cart_rank(self.raw, coordinates.as_ptr(), rank) }).map(|rank| rank as usize)
    }

    /// The ranks that are `distance` before this one and after it, or `None` beyond an edge.
    pub fn shift(&self, axis: usize, distance: i32) -> Result<(Option<usize>, Option<usize>)> {
        let mut before = 0;
        // SAFETY: both outputs are ours.
        let after = output(|after| unsafe { MPI_Cart_shift(self.raw, int(axis), distance, &mut before, after) })?;
        Ok((before.try_into().ok(), after.try_into().ok()))
    }

    /// The ranks that differ from this one only on the axes that are kept, such as its row. Collective.
    pub fn slice(&self, kept: [bool; N]) -> Result<Comm<L>> {
        // SAFETY: the array has an entry for each axis, and every rank is in a slice.
        unsafe { self.derive(|comm, new| MPI_Cart_sub(comm, kept.map(c_int::from).as_ptr(), new)) }
    }
}

/// Each is collective, and gives a part from each source in order. One from beyond a grid's edge is zeros, or empty.
impl<L: Level> Graph<L> {
    /// Sends the same items to every destination.
    pub fn neighbor_all_gather<B: Items + ?Sized>(&self, own: &B) -> Result<Vec<B::Item>> {
        let own = own.items();
        let mut all = room(own.len().saturating_mul(self.sources))?;
        // SAFETY: it sends one part, and receives one from each source.
        unsafe { self.exchange(MPI_Neighbor_allgather_c, own, own.len(), &mut all, self.sources) }.map(|()| all)
    }

    /// Sends a part of `each` items to each destination.
    pub fn neighbor_all_to_all<T: Plain>(&self, parts: &[T], each: usize) -> Result<Vec<T>> {
        let (len, destinations) = (parts.len(), self.destinations);
        let fits = destinations == 0 || share(len, destinations)? == each;
        ensure!(fits, MPI_ERR_COUNT, "{len} items are not {destinations} parts of {each}");
        let mut all = room(each.saturating_mul(self.sources))?;
        // SAFETY: it sends a part to each destination, and receives one from each source.
        unsafe { self.exchange(MPI_Neighbor_alltoall_c, parts, each, &mut all, self.sources) }.map(|()| all)
    }

    /// Sends a part of any length to each destination.
    pub fn neighbor_all_to_all_ragged<T: Plain>(&self, parts: &Ragged<T>) -> Result<Ragged<T>> {
        let _turn = self.turn()?;
        let lens = self.neighbor_all_to_all(&parts.lens(), 1)?;
        // SAFETY: that exchange has shown a part for each destination, and given a length for each source.
        unsafe { self.exchange_ragged(MPI_Neighbor_alltoallv_c, parts, &lens) }
    }
}

impl<L> Deref for Graph<L> {
    type Target = Comm<L>;

    fn deref(&self) -> &Comm<L> {
        &self.comm
    }
}

impl<const N: usize, L> Deref for Cartesian<N, L> {
    type Target = Graph<L>;

    fn deref(&self) -> &Graph<L> {
        &self.graph
    }
}
