//! Context ids, which keep the messages of different communicators apart.
//!
//! An id is 61 bits of a hash of something that all members know, such as the parent's id and the number of the call.
//! So `MPI_Comm_dup` sends no message, and there is no limit on communicators. With 100,000 alive at once, the chance
//! that any two share an id is two in a billion.

use std::hash::{DefaultHasher, Hash, Hasher};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ContextId(u64);

/// The separate streams of messages within one communicator.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lane {
    PointToPoint,
    Collective,
    /// Collective steps within one side of an intercommunicator.
    LocalCollective,
}

const LANES: u64 = 8;

impl ContextId {
    /// The same seed gives the same id in every process that runs this version of Ferry.
    pub fn from_seed(seed: impl Hash) -> Self {
        let mut hasher = DefaultHasher::new();
        seed.hash(&mut hasher);
        Self(hasher.finish() & !(LANES - 1))
    }

    #[inline(always)]
    pub fn lane(self, lane: Lane) -> u64 {
        self.0 | lane as u64
    }
}
