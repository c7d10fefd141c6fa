//! Collective operations: the engine's algorithms, run on communicators.

pub mod internal;
mod team;

pub use team::{Call, CommTeam};

use crate::comm::Comm;
use crate::error::Result;

impl Comm {
    /// The barrier in `MPI_Finalize`.
    pub(crate) async fn last_barrier(&self) -> Result<()> {
        Ok(ferry_engine::collective::barrier(&self.team(Call::LAST)).await?)
    }
}
