//! Collective operations: the engine's algorithms, run on communicators.

mod flags;
mod forms;
pub mod internal;
mod movement;
mod neighbor;
mod reduction;
mod root;
mod signature;
mod staged;
mod survivors;
mod team;

pub use forms::Collective;
pub use movement::{Allgather, Alltoall, Alltoallv, Barrier, Bcast, Blocks, Gather, Scatter};
pub use neighbor::NeighborExchange;
pub use reduction::{Allreduce, Bystander, Exscan, Operands, Reduce, ReduceScatter, Scan};
pub use root::Root;
pub use signature::{CallType, Signature};
pub use team::{Call, CommTeam};

/// Awaits an intercommunicator algorithm on the communicator's two teams. The box keeps the common futures small.
macro_rules! across {
    ($comm:ident, $call:ident, $algorithm:ident($($argument:expr),*)) => {
        Box::pin(async { inter::$algorithm(&$comm.local_team($call), &$comm.team($call), $($argument),*).await }).await
    };
}
use across;
