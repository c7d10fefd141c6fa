//! The sender's account of its blocks, which hold payloads too long for a cell.
//!
//! A block is lent to one receiver, and is free again once that receiver has consumed the cell that named it.

use std::collections::VecDeque;

const KIB: usize = 1024;
/// Blocks are named by their offset in these units.
pub const UNIT: usize = KIB;
/// Block size and count, smallest first.
const CLASSES: [(usize, usize); 3] = [(2 * KIB, 64), (8 * KIB, 64), (32 * KIB, 32)];
pub const LONGEST_PIECE: usize = CLASSES[CLASSES.len() - 1].0;
pub const POOL_BYTES: usize = class_start(CLASSES.len());
/// Keeps one slow receiver from taking the whole pool.
const MOST_LENT_TO_ONE: usize = 768 * KIB;

const fn class_start(class: usize) -> usize {
    if class == 0 { 0 } else { class_start(class - 1) + CLASSES[class - 1].0 * CLASSES[class - 1].1 }
}

#[derive(Clone, Copy)]
pub struct Block {
    pub number: u16,
    class: u8,
}

impl Block {
    pub fn capacity(self) -> usize {
        CLASSES[self.class as usize].0
    }
}

/// The blocks that one receiver holds, oldest first, each with the count of cells written before it.
#[derive(Default)]
pub struct Loans {
    blocks: VecDeque<(u32, Block)>,
    bytes: usize,
}

impl Loans {
    pub fn is_empty(&self) -> bool {
        self.blocks.is_empty()
    }

    pub fn is_at_limit(&self) -> bool {
        self.bytes >= MOST_LENT_TO_ONE
    }

    pub fn record(&mut self, cell: u32, block: Block) {
        self.blocks.push_back((cell, block));
        self.bytes += block.capacity();
    }
}

pub struct Pool {
    free: [VecDeque<Block>; CLASSES.len()],
    /// Blocks are normally reused oldest first: one is cheaper to write once it has left its last reader's cache.
    /// Where ranks share cores, and so caches, it pays to keep using the same few.
    pub reuses_at_once: bool,
}

impl Pool {
    pub fn new() -> Self {
        let blocks = |class: usize| {
            let (size, count) = CLASSES[class];
            let block = |nth| Block { number: ((class_start(class) + nth * size) / UNIT) as u16, class: class as u8 };
            (0..count).map(block).collect()
        };
        Self { free: std::array::from_fn(blocks), reuses_at_once: false }
    }

    /// A block of the best size for the next piece of `len` bytes.
    pub fn take_fitting(&mut self, len: usize) -> Option<Block> {
        let class = usize::from(len > CLASSES[0].0) + usize::from(len > CLASSES[1].0);
        self.free[class].pop_front()
    }

    /// The block that will follow this one of its size.
    pub fn successor(&self, block: Block) -> Option<Block> {
        self.free[block.class as usize].front().copied()
    }

    pub fn take_any(&mut self) -> Option<Block> {
        self.free.iter_mut().rev().find_map(VecDeque::pop_front)
    }

    /// Takes back the blocks of the first `consumed` cells.
    pub fn reclaim(&mut self, loans: &mut Loans, consumed: u32) {
        while let Some((_, block)) = loans.blocks.pop_front_if(|(cell, _)| consumed.wrapping_sub(*cell) as i32 > 0) {
            loans.bytes -= block.capacity();
            let free = &mut self.free[block.class as usize];
            if self.reuses_at_once { free.push_front(block) } else { free.push_back(block) }
        }
    }
}
