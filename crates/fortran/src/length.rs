//! How many elements of an array count.

use crate::abi::{MPI_CART, MPI_DIST_GRAPH, MPI_GRAPH, MPI_IN_PLACE};
use crate::c::{self, Result, ask};
use crate::call::Call;

/// The fields are the positions of other arguments.
#[derive(Clone, Copy)]
pub enum Length {
    Counted(usize),
    /// As many as an output says.
    Returned(usize),
    /// The communicator.
    Peers(usize),
    /// The communicator and the send buffer.
    PeersUnlessInPlace(usize, usize),
    Sources(usize),
    Destinations(usize),
    /// The count, the root and the communicator. Other ranks have none.
    AtRoot(usize, usize, usize),
    OneAtRoot(usize, usize),
}

impl Length {
    /// A negative count gives zero, and C then raises the error.
    pub fn before(self, call: &Call) -> Result<usize> {
        let count = match self {
            Length::Counted(count) => call.c[count],
            Length::Returned(_) => 0,
            Length::PeersUnlessInPlace(_, buffer) if call.c[buffer] == MPI_IN_PLACE.in_c => 0,
            Length::Peers(comm) | Length::PeersUnlessInPlace(comm, _) => peers(call.c[comm])?.into(),
            Length::Sources(comm) => neighbors(call.c[comm])?.0.into(),
            Length::Destinations(comm) => neighbors(call.c[comm])?.1.into(),
            Length::AtRoot(count, root, comm) if call.c[root] == rank(call.c[comm])?.into() => call.c[count],
            Length::AtRoot(..) => 0,
            Length::OneAtRoot(root, comm) => (call.c[root] == rank(call.c[comm])?.into()).into(),
        };
        Ok(count.try_into().unwrap_or(0))
    }
}

fn rank(comm: i64) -> Result<i32> {
    ask(|rank| c::PMPI_Comm_rank(comm, rank))
}

fn peers(comm: i64) -> Result<i32> {
    let is_inter = ask(|flag| c::PMPI_Comm_test_inter(comm, flag))? != 0;
    ask(|size| if is_inter { c::PMPI_Comm_remote_size(comm, size) } else { c::PMPI_Comm_size(comm, size) })
}

/// The numbers of sources and of destinations.
fn neighbors(comm: i64) -> Result<(i32, i32)> {
    let both = |count| (count, count);
    match ask(|kind| c::PMPI_Topo_test(comm, kind))? {
        kind if kind == MPI_CART => ask(|ndims| c::PMPI_Cartdim_get(comm, ndims)).map(|ndims| both(2 * ndims)),
        kind if kind == MPI_GRAPH => {
            let rank = rank(comm)?;
            ask(|count| c::PMPI_Graph_neighbors_count(comm, rank, count)).map(both)
        }
        kind if kind == MPI_DIST_GRAPH => {
            ask(|(ins, outs): &mut (i32, i32)| c::PMPI_Dist_graph_neighbors_count(comm, ins, outs, &mut 0))
        }
        _ => Ok((0, 0)),
    }
}
