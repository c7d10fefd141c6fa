//! Large free blocks that any thread may take.
//!
//! The C library gives such blocks back to the kernel, so that each reuse would fault every page in again.

use std::ptr::{NonNull, null_mut};
#[cfg(not(all(test, loom)))]
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

// Only in this crate's own tests, since other crates keep shelves in statics.
#[cfg(all(test, loom))]
use loom::sync::atomic::AtomicPtr;

const SMALLEST: usize = 16 << 10;
const SIZES: usize = 9;
/// For each size, though there is room for two blocks of any.
const MOST_BLOCKS: usize = 16;
pub(crate) const MOST_BYTES: usize = 1 << 20;

/// A few free blocks of each power of two from 16 KiB to 4 MiB.
pub struct Shelves([[AtomicPtr<u8>; MOST_BLOCKS]; SIZES]);

impl Shelves {
    #[cfg(not(all(test, loom)))]
    pub const fn empty() -> Self {
        Self([const { [const { AtomicPtr::new(null_mut()) }; _] }; _])
    }

    /// The size of the block that serves `len` bytes, if it is one that is kept.
    #[inline(always)]
    pub fn size_for(len: usize) -> Option<usize> {
        (SMALLEST / 2 + 1..=SMALLEST << (SIZES - 1)).contains(&len).then(|| len.next_power_of_two())
    }

    fn shelf(&self, size: usize) -> &[AtomicPtr<u8>] {
        &self.0[(size / SMALLEST).ilog2() as usize][..(MOST_BYTES / size).clamp(2, MOST_BLOCKS)]
    }

    #[inline(never)]
    pub fn take(&self, size: usize) -> Option<NonNull<u8>> {
        let mut stocked = self.shelf(size).iter().filter(|place| !place.load(Relaxed).is_null());
        stocked.find_map(|place| NonNull::new(place.swap(null_mut(), Acquire))) // Partner: `keep`.
    }

    /// Returns false if there is no room.
    #[inline(never)]
    pub fn keep(&self, size: usize, block: NonNull<u8>) -> bool {
        let put = |place: &AtomicPtr<u8>| place.compare_exchange(null_mut(), block.as_ptr(), Release, Relaxed).is_ok();
        self.shelf(size).iter().any(put)
    }
}

#[cfg(all(test, loom))]
mod races {
    use std::array::from_fn;
    use std::sync::Arc;

    use loom::cell::Cell;

    use super::*;

    /// Three threads bring a block each to a shelf for two. Loom reports a race on a block that has two owners.
    #[test]
    fn a_block_has_one_owner_and_is_never_lost() {
        let mut model = loom::model::Builder::new();
        model.preemption_bound = Some(2);
        model.check(|| {
            let shelves = Arc::new(Shelves(from_fn(|_| from_fn(|_| AtomicPtr::new(null_mut())))));
            let swap = |shelves: Arc<Shelves>| {
                let own = NonNull::from(Box::leak(Box::new(Cell::new(0_u8)))).cast();
                let refused = (!shelves.keep(MOST_BYTES, own)).then_some(own);
                let held = Vec::from_iter(refused.into_iter().chain(shelves.take(MOST_BYTES)));
                // SAFETY: every block is a leaked cell.
                held.iter().for_each(|block| unsafe { block.cast::<Cell<u8>>().as_ref() }.set(1));
                held
            };
            let others = [shelves.clone(), shelves.clone()].map(|shelves| loom::thread::spawn(move || swap(shelves)));
            let mut blocks = swap(shelves.clone());
            blocks.extend(others.into_iter().flat_map(|other| other.join().unwrap()));
            blocks.extend(std::iter::from_fn(|| shelves.take(MOST_BYTES)));
            blocks.sort();
            assert!(blocks.len() == 3 && blocks.is_sorted_by(|first, second| first < second));
        });
    }
}
