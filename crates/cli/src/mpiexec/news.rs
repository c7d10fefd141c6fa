//! What the supervisor hears of its ranks, whether they run on this host or under agents.

use ferry_pmi::diagnosis::Told;
use rustix::process::RawPid;
use serde::{Deserialize, Serialize};

use super::reaper::Exit;
use crate::failure::Failure;

/// A spawned job: the host of its launcher, and that launcher's number there.
pub type SpawnedJob = (usize, usize);

#[derive(Serialize, Deserialize)]
pub enum News {
    /// The rank is this process on its host: first the one that was started, then each MPI program that it runs.
    RunsAs(usize, RawPid),
    /// Bytes from the rank's PMI socket.
    Request(usize, Vec<u8>),
    Exited(usize, Exit),
    /// This rank has had a launcher started.
    Spawned(usize, SpawnedJob),
    /// With the exit code of its launcher.
    SpawnedJobEnded(SpawnedJob, Ending, u8),
    /// These ranks have to be given up, for this reason.
    Lost(Vec<usize>, String),
    Failed(Failure),
}

/// A step in one rank's life, as its requests and its exit show it.
#[derive(Debug)]
pub enum Event {
    Initialized,
    /// The rank has nothing of MPI open, but may open a session again.
    Closed,
    Reopened,
    Finalized,
    /// Whether a spawned rank still shares a communicator with another job.
    Tied(bool),
    Aborted(i32),
    BrokeProtocol(String),
    Told(Told),
    Exited(Exit),
}

/// The ways in which a spawned job can end without ending its parents'.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Ending {
    /// It finished, or failed after it had disconnected. Its exit code counts.
    OnItsOwn,
    /// It never started, or lost all its ranks where deaths are survived. That is for the parents to handle.
    Extinct,
}

impl Ending {
    pub fn from_byte(byte: u8) -> Option<Self> {
        [Self::OnItsOwn, Self::Extinct].into_iter().find(|&ending| ending as u8 == byte)
    }
}
