//! The blocks of a rank's pool, which hold payloads too long for a cell.

const KIB: usize = 1024;
/// Block size and count, smallest first. A set of one class's blocks is a `u64`.
pub const CLASSES: [(usize, usize); 3] = [(2 * KIB, 64), (8 * KIB, 64), (32 * KIB, 32)];
const _: () = assert!(CLASSES[0].1 <= 64 && CLASSES[1].1 <= 64 && CLASSES[2].1 <= 64);
pub const LONGEST_PIECE: usize = CLASSES[CLASSES.len() - 1].0;
pub const POOL_BYTES: usize = class_start(CLASSES.len());

const fn class_start(class: usize) -> usize {
    if class == 0 { 0 } else { class_start(class - 1) + CLASSES[class - 1].0 * CLASSES[class - 1].1 }
}

/// The best class for the next piece of `len` bytes.
pub fn class_for(len: usize) -> usize {
    usize::from(len > CLASSES[0].0) + usize::from(len > CLASSES[1].0)
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Block {
    pub class: usize,
    pub nth: usize,
}

impl Block {
    /// Of a set with a bit for each block. Both ends go in this order, so that a message's short last piece meets the
    /// same block each time.
    pub fn first_in(class: usize, set: u64) -> Option<Self> {
        (set != 0).then(|| Self { class, nth: set.trailing_zeros() as usize })
    }

    #[inline(always)]
    pub fn capacity(self) -> usize {
        CLASSES[self.class].0
    }

    /// From the start of its pool.
    #[inline(always)]
    pub fn offset(self) -> usize {
        const STARTS: [usize; CLASSES.len()] = [class_start(0), class_start(1), class_start(2)];
        STARTS[self.class] + self.nth * self.capacity()
    }
}

/// How a cell names a block, and what the receiver does with that once it has read it.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Ticket(u16);

impl Ticket {
    const SPARE: u16 = 1 << 14;
    const RECEIVERS_OWN: u16 = 1 << 15;

    /// For a payload that lies in the ring.
    pub const NONE: Self = Self(u16::MAX);

    fn new(block: Block, flag: u16) -> Self {
        Self(flag | (block.class << 8 | block.nth) as u16)
    }

    pub fn lending(block: Block, becomes_spare: bool) -> Self {
        Self::new(block, if becomes_spare { Self::SPARE } else { 0 })
    }

    pub fn returning(block: Block) -> Self {
        Self::new(block, Self::RECEIVERS_OWN)
    }

    #[inline(always)]
    pub fn block(self) -> Block {
        Block { class: usize::from(self.0 >> 8 & 3), nth: usize::from(self.0 as u8) }
    }

    #[inline(always)]
    pub fn becomes_spare(self) -> bool {
        self.0 & Self::SPARE != 0
    }

    #[inline(always)]
    pub fn is_receivers_own(self) -> bool {
        self.0 & Self::RECEIVERS_OWN != 0
    }
}
