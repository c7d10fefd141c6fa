//! A rank's account of its blocks.
//!
//! A block is lent to one receiver, and is free again once that receiver has consumed the cell that named it. Or it
//! comes home with [a reply](super::spares) in it.

use std::collections::VecDeque;
use std::ops::Range;

use super::block::{Block, CLASSES, Ticket};
use super::spares::Spares;

/// Keeps one slow receiver from taking the whole pool.
const MOST_LENT_TO_ONE: usize = 768 << 10;

/// What was lent to one receiver, oldest first, each with the count of cells written before it.
#[derive(Default)]
pub struct Loans {
    tickets: VecDeque<(u32, Ticket)>,
    bytes: usize,
}

impl Loans {
    pub fn is_empty(&self) -> bool {
        self.tickets.is_empty()
    }

    pub fn is_at_limit(&self) -> bool {
        self.bytes >= MOST_LENT_TO_ONE
    }

    pub fn record(&mut self, cell: u32, ticket: Ticket) {
        self.tickets.push_back((cell, ticket));
        self.bytes += ticket.block().capacity();
    }
}

pub struct Pool {
    /// A bit for each free block that we were the last to read.
    warm: [u64; CLASSES.len()],
    free: [VecDeque<u8>; CLASSES.len()],
    /// Blocks are normally reused oldest first: one is cheaper to write once it has left its last reader's cache.
    /// Where ranks share cores, and so caches, it pays to keep using the same few.
    pub reuses_at_once: bool,
}

impl Pool {
    pub fn new() -> Self {
        Self {
            warm: [0; CLASSES.len()],
            free: CLASSES.map(|(_, count)| (0..count as u8).collect()),
            reuses_at_once: false,
        }
    }

    pub fn take(&mut self, class: usize) -> Option<Block> {
        self.free[class].pop_front().map(|nth| Block { class, nth: nth.into() }).or_else(|| self.take_warm(class))
    }

    pub fn take_warm(&mut self, class: usize) -> Option<Block> {
        Block::first_in(class, self.warm[class]).inspect(|block| self.warm[class] &= !(1 << block.nth))
    }

    /// The next block that is not warm.
    pub fn next(&self, class: usize) -> Option<Block> {
        self.free[class].front().map(|&nth| Block { class, nth: nth.into() })
    }

    pub fn take_any(&mut self) -> Option<Block> {
        (0..CLASSES.len()).rev().find_map(|class| self.take(class))
    }

    /// Takes back a block once we have read the reply in it.
    #[inline(always)]
    pub fn welcome_home(&mut self, block: Block) {
        self.warm[block.class] |= 1 << block.nth;
    }

    /// Takes back all blocks but those of the `unread` cells, and those that the receiver has taken for a reply.
    pub fn reclaim(&mut self, loans: &mut Loans, unread: Range<u32>, spares: &Spares) {
        // The counts wrap, and a loan may be billions of cells old.
        let is_read = |cell: u32| cell.wrapping_sub(unread.start) >= unread.end.wrapping_sub(unread.start);
        while let Some((_, ticket)) = loans.tickets.pop_front_if(|(cell, _)| is_read(*cell)) {
            let block = ticket.block();
            loans.bytes -= block.capacity();
            if !ticket.becomes_spare() || spares.take(block) {
                let (free, nth) = (&mut self.free[block.class], block.nth as u8);
                if self.reuses_at_once { free.push_front(nth) } else { free.push_back(nth) }
            }
        }
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use super::*;

    #[test]
    fn a_loan_ends_however_many_cells_follow_it() {
        for (unread, ends) in [(7..8, false), (8..8, true), (8..20, true), (3 << 30..3 << 30, true)] {
            let (mut pool, mut loans) = (Pool::new(), Loans::default());
            loans.record(7, Ticket::lending(pool.take(0).unwrap(), false));
            pool.reclaim(&mut loans, unread, &Spares::default());
            assert_eq!(loans.is_empty(), ends);
        }
    }
}
