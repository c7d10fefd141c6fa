//! Collective operations: the engine's algorithms, run on communicators.

mod flags;
mod forms;
pub mod internal;
mod movement;
mod reduction;
mod root;
mod team;

pub(crate) use flags::Flags;
pub use forms::Collective;
pub use movement::{Allgather, Alltoall, Alltoallv, Barrier, Bcast, Blocks, Gather, Scatter};
pub use reduction::{Allreduce, Bystander, Exscan, Operands, Reduce, ReduceScatter, Scan};
pub use root::Root;
pub use team::{Call, CommTeam};

use crate::comm::Comm;
use crate::error::Result;

/// Awaits an intercommunicator algorithm on the communicator's two teams. The box keeps the common futures small.
macro_rules! across {
    ($comm:ident, $call:ident, $algorithm:ident($($argument:expr),*)) => {
        Box::pin(async { inter::$algorithm(&$comm.local_team($call), &$comm.team($call), $($argument),*).await }).await
    };
}
use across;

impl Comm {
    /// The barrier in `MPI_Finalize`.
    pub(crate) async fn last_barrier(&self) -> Result<()> {
        Ok(ferry_engine::collective::barrier(&self.team(Call::LAST)).await?)
    }
}
