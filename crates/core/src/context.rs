//! Context ids, which keep the messages of different communicators apart.
//!
//! An id is a hash of something that all members know, such as the parent's id and the number of the call. So
//! `MPI_Comm_dup` sends no message, and there is no limit on communicators. With 100,000 alive at once, the chance that
//! any two share an id is five in a billion.
//!
//! | Bits | Meaning |
//! |---|---|
//! | 0 to 2 | The lane |
//! | 3 | The communicator is the library's own |
//! | 4 to 9 | Picks the endpoint. Successive children of one parent differ here |
//! | 10 to 63 | The hash |

use std::hash::{DefaultHasher, Hash, Hasher};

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
    /// What `--check` sends beside the program.
    Check,
}

impl Lane {
    pub const ALL: [Lane; 7] = [
        Lane::PointToPoint,
        Lane::Partitioned,
        Lane::Collective,
        Lane::LocalCollective,
        Lane::Leaders,
        Lane::Survivors,
        Lane::Check,
    ];

    pub fn of(context: u64) -> Option<Lane> {
        Self::ALL.get((context % LANES) as usize).copied()
    }
}

const LANES: u64 = 8;
const PRIVATE: u64 = LANES;
const PLACE_SHIFT: u32 = 4;
const PLACES: u64 = ferry_transport::MAX_CHANNELS as u64;

impl ContextId {
    /// The same seed gives the same id in every process that runs this version of Ferry.
    pub fn from_seed(seed: impl Hash) -> Self {
        let mut hasher = DefaultHasher::new();
        seed.hash(&mut hasher);
        Self(hasher.finish() & !(LANES - 1) & !PRIVATE)
    }

    pub fn at_place(self, place: u64) -> Self {
        Self(self.0 & !((PLACES - 1) << PLACE_SHIFT) | (place % PLACES) << PLACE_SHIFT)
    }

    #[inline]
    pub fn place(self) -> u64 {
        (self.0 >> PLACE_SHIFT) % PLACES
    }

    #[inline]
    pub fn child(self, nth: u64) -> Self {
        self.mixed_with(nth).at_place(self.place() + 1 + nth)
    }

    /// For one of several communicators that a single call makes.
    pub fn part(self, which: [u64; 2]) -> Self {
        self.mixed_with(!which[0]).mixed_with(which[1]).at_place(self.place())
    }

    /// SplitMix64's finaliser, before the word is added and after. It is much quicker than a general hash.
    #[inline]
    fn mixed_with(self, word: u64) -> Self {
        let stir = |bits: u64, (shift, factor): (u32, u64)| (bits ^ bits >> shift).wrapping_mul(factor);
        let mix =
            |bits| [(30, 0xbf58_476d_1ce4_e5b9), (27, 0x94d0_49bb_1331_11eb), (31, 1)].into_iter().fold(bits, stir);
        Self(mix(mix(self.0).wrapping_add(word)) & !(LANES - 1) & !PRIVATE)
    }

    pub fn private(self) -> Self {
        Self(self.0 | PRIVATE)
    }

    pub fn is_private(self) -> bool {
        self.0 & PRIVATE != 0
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
