//! Collective operations: the engine's algorithms, run on communicators.

mod choice;
mod forms;
pub mod internal;
mod movement;
mod neighbor;
mod nonblocking;
mod persistent;
mod posts;
mod reduction;
mod root;
mod rooted;
mod signature;
mod survivors;
mod team;

pub use choice::Run;
pub use forms::Collective;
pub use movement::{Allgather, Allgatherv, Alltoall, Alltoallv, Barrier};
pub use neighbor::NeighborExchange;
pub use reduction::{Allreduce, Bystander, Operands, Reduce, ReduceScatter, Scan};
pub use root::Root;
pub use rooted::{Bcast, Blocks, Gather, Scatter};
pub use signature::{CallType, Signature};
pub use team::{Call, CommTeam};

/// Awaits an intercommunicator algorithm on the communicator's two teams. The box keeps the common futures small.
macro_rules! across {
    ($run:ident, $algorithm:ident($($argument:expr),*)) => {
        Box::pin(async { inter::$algorithm(&$run.comm.local_team($run.call), &$run.team(), $($argument),*).await }).await
    };
}
use across;
