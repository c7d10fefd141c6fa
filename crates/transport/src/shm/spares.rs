//! The blocks that a receiver has read, and may send a reply in.
//!
//! They are in its cache, so it writes to them without asking another core.
//! Their owner may want them back at any time. Whoever clears a block's bit has it.

use super::block::{Block, CLASSES};
use crate::sync::{Acquire, AtomicU64, Relaxed, Release};

/// All zero is empty.
#[derive(Default)]
#[repr(C)]
pub struct Spares([AtomicU64; CLASSES.len()]);

impl Spares {
    /// For the receiver, after it has read the block and before it counts the cell as consumed.
    #[inline]
    pub fn add(&self, block: Block) {
        self.0[block.class].fetch_or(1 << block.nth, Release); // Partner: `take`.
    }

    pub fn take(&self, block: Block) -> bool {
        let (word, bit) = (&self.0[block.class], 1 << block.nth);
        word.load(Relaxed) & bit != 0 && word.fetch_and(!bit, Acquire) & bit != 0
    }

    pub fn take_first(&self, class: usize) -> Option<Block> {
        Block::first_in(class, self.0[class].load(Relaxed)).filter(|&block| self.take(block))
    }
}

#[cfg(all(test, loom))]
mod tests {
    use super::*;
    use crate::sync::UnsafeCell;

    #[test]
    fn one_side_gets_a_block_and_only_after_it_was_read() {
        loom::model(|| {
            let (spares, data) = &*Box::leak(Box::new((Spares::default(), UnsafeCell::new(()))));
            let block = Block { class: 1, nth: 63 };
            let receiver = loom::thread::spawn(move || {
                data.with(|_| ());
                spares.add(block);
                spares.take_first(1).inspect(|_| data.with_mut(|_| ())) == Some(block)
            });
            let is_reclaimed = spares.take(block).then(|| data.with_mut(|_| ())).is_some();
            assert_ne!(is_reclaimed, receiver.join().unwrap());
        });
    }
}
