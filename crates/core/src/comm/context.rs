//! Context ids, which keep the messages of different communicators apart.
//!
//! An id is 61 bits of a hash of something that all members know, such as the parent's id and the number of the call.
//! So `MPI_Comm_dup` sends no message, and there is no limit on communicators. With 100,000 alive at once, the chance
//! that any two share an id is two in a billion.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use crate::runtime;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ContextId(u64);

/// The separate streams of messages within one communicator.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lane {
    PointToPoint,
    Partitioned,
    Collective,
    /// Collective steps within one side of an intercommunicator.
    LocalCollective,
    /// Between two leaders that make an intercommunicator.
    Leaders,
    /// The only one that works after a revocation.
    Survivors,
}

impl Lane {
    pub const ALL: [Lane; 6] = [
        Lane::PointToPoint,
        Lane::Partitioned,
        Lane::Collective,
        Lane::LocalCollective,
        Lane::Leaders,
        Lane::Survivors,
    ];

    pub fn of(context: u64) -> Option<Lane> {
        Self::ALL.get((context % LANES) as usize).copied()
    }
}

const LANES: u64 = 8;

impl ContextId {
    /// The same seed gives the same id in every process that runs this version of Ferry.
    pub fn from_seed(seed: impl Hash) -> Self {
        let mut hasher = DefaultHasher::new();
        seed.hash(&mut hasher);
        Self(hasher.finish() & !(LANES - 1))
    }

    /// One that no other call in any process gives. A leader makes it and tells the others.
    pub fn unique() -> Self {
        static MADE: AtomicU64 = AtomicU64::new(0);
        let job = &runtime::process().job;
        Self::from_seed(("unique", job.id, job.rank, MADE.fetch_add(1, Relaxed)))
    }

    pub fn of_lane(lane: u64) -> Self {
        Self(lane & !(LANES - 1))
    }

    pub fn to_bytes(self) -> [u8; 8] {
        self.0.to_le_bytes()
    }

    pub fn has_lane(self, lane: u64) -> bool {
        lane & !(LANES - 1) == self.0
    }

    #[inline(always)]
    pub fn lane(self, lane: Lane) -> u64 {
        self.0 | lane as u64
    }
}
