//! Which algorithm over messages runs when. All members must choose alike, so a choice looks only at the team's shape, at packed
//! bytes, and at the kind of operation.

use ferry_datatype::Reduction;

use super::Team;

const KIB: usize = 1024;

/// Steps of a pairwise exchange that are under way together.
pub const WINDOW: usize = 32;
/// Bytes that a pipelined tree passes on at a time.
pub const SEGMENT: usize = 32 * KIB;

/// The radix of trees in a crowded team: they are flat up to this many ranks.
const CROWDED_RADIX: usize = 64;
/// The largest crowded team in which a message to every member is cheaper than a second step.
const ONE_STEP_RANKS: usize = 8;
const ONE_STEP_BYTES: usize = 96;
/// Up to this many ranks, a root or a member of an all-to-all talks to everyone itself.
const FLAT_RANKS: usize = 16;
/// In a larger crowd, each link of a chain waits for too many turns.
const CHAINED_RANKS: usize = 32;
/// The largest block that is worth carrying through other ranks to save messages.
pub const RELAYED_BLOCK: usize = 256;
/// From this share per rank, bandwidth counts for more than a step per rank.
const RING_BLOCK: usize = 32 * KIB;
/// From this length, a vector is worth splitting.
const SPLIT_BYTES: usize = 16 * KIB;
/// From this share per rank, the root of a flat tree has too much to do alone.
const CROWDED_SPLIT_BLOCK: usize = 12 * KIB;
/// Splitting saves a pair no traffic, only half the arithmetic.
const PAIR_SPLIT_BYTES: usize = 64 * KIB;

#[derive(Clone, Copy)]
pub struct Shape {
    pub size: usize,
    pub crowded: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Barrier {
    Dissemination,
    OneStep,
    Tree,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Bcast {
    Tree,
    Pipeline { segment: usize },
    ScatterAllgather,
}

/// For gather and scatter.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Rooted {
    Flat,
    Tree,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Allgather {
    Pairwise,
    GatherBcast,
    /// Needs a power of two.
    RecursiveDoubling,
    Bruck,
    Ring,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Alltoall {
    Pairwise,
    Bruck,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Reduce {
    Tree,
    /// Needs a predefined operation.
    HalvingGather,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Allreduce {
    /// Everyone gets every vector, and combines them from left to right.
    Gathered,
    Tree,
    RecursiveDoubling,
    /// Needs a predefined operation.
    HalvingDoubling,
    /// Needs a predefined operation.
    Ring,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ReduceScatter {
    Tree,
    /// Needs a commutative operation.
    Halving,
    Pairwise,
}

impl Shape {
    pub fn of(team: &impl Team) -> Self {
        let size = team.size();
        // A pair is flat whatever runs.
        Self { size, crowded: size > 2 && team.crowded() }
    }

    pub fn radix(self) -> usize {
        if self.crowded { CROWDED_RADIX } else { 2 }
    }

    pub fn barrier(self) -> Barrier {
        match self.crowded {
            false => Barrier::Dissemination,
            true if self.size <= ONE_STEP_RANKS => Barrier::OneStep,
            true => Barrier::Tree,
        }
    }

    pub fn bcast(self, bytes: usize) -> Bcast {
        if self.size <= 3 || self.crowded || bytes < 4 * SEGMENT {
            Bcast::Tree
        } else if bytes / self.size < RING_BLOCK {
            Bcast::Pipeline { segment: SEGMENT }
        } else {
            Bcast::ScatterAllgather
        }
    }

    /// It cannot go by length, since a receiver may offer more room than is sent.
    pub fn rooted(self, allows_short: bool) -> Rooted {
        if self.size <= FLAT_RANKS || self.crowded || !allows_short { Rooted::Flat } else { Rooted::Tree }
    }

    pub fn allgather(self, total: usize) -> Allgather {
        let long = total / self.size >= RING_BLOCK;
        if self.size <= 3 || self.crowded && (long || self.size <= ONE_STEP_RANKS) {
            Allgather::Pairwise
        } else if self.crowded {
            Allgather::GatherBcast
        } else if long {
            Allgather::Ring
        } else if self.size.is_power_of_two() {
            Allgather::RecursiveDoubling
        } else {
            Allgather::Bruck
        }
    }

    pub fn alltoall(self, total: usize) -> Alltoall {
        let direct = if self.crowded { WINDOW } else { FLAT_RANKS };
        if self.size <= direct || total / self.size > RELAYED_BLOCK { Alltoall::Pairwise } else { Alltoall::Bruck }
    }

    pub fn reduce(self, bytes: usize, reduction: &Reduction) -> Reduce {
        if self.size > 2 && !self.crowded && self.splits(bytes, reduction) {
            Reduce::HalvingGather
        } else {
            Reduce::Tree
        }
    }

    pub fn allreduce(self, bytes: usize, reduction: &Reduction) -> Allreduce {
        if self.crowded {
            if self.size <= ONE_STEP_RANKS && bytes <= ONE_STEP_BYTES {
                Allreduce::Gathered
            } else if self.splits(bytes, reduction) && bytes / self.size >= CROWDED_SPLIT_BLOCK {
                Allreduce::HalvingDoubling
            } else {
                Allreduce::Tree
            }
        } else if !self.splits(bytes, reduction) {
            Allreduce::RecursiveDoubling
        } else if self.size.is_power_of_two() || bytes / self.size < RING_BLOCK {
            Allreduce::HalvingDoubling
        } else {
            Allreduce::Ring
        }
    }

    pub fn reduce_scatter(self, total: usize, reduction: &Reduction) -> ReduceScatter {
        if self.size <= 2 || total / self.size >= RING_BLOCK {
            ReduceScatter::Pairwise
        } else if reduction.is_commutative() && !self.crowded {
            ReduceScatter::Halving
        } else {
            ReduceScatter::Tree
        }
    }

    /// A chain takes the fewest copies, and ranks that share cores gain nothing by working at once.
    pub fn chains_scan(self) -> bool {
        self.crowded && self.size <= CHAINED_RANKS
    }

    /// With a user's operation, ranks may disagree on where an item ends, so its vectors stay whole.
    fn splits(self, bytes: usize, reduction: &Reduction) -> bool {
        let least = if self.size > 2 { SPLIT_BYTES } else { PAIR_SPLIT_BYTES };
        bytes >= least && reduction.is_builtin() && reduction.is_commutative()
    }
}
