//! What the supervisor hears of its ranks, whether they run on this host or under agents.

use rustix::process::Pid;

use super::reaper::Exit;
use super::verdict::Ending;
use crate::failure::Failure;

/// A spawned job: the host of its launcher, and that launcher's number there.
pub type SpawnedJob = (usize, usize);

pub enum News {
    /// The rank is this process on its host: first the one that was started, then each MPI program that it runs.
    RunsAs(usize, Pid),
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
