//! An allocator that keeps a few freed blocks of the sizes that early messages have.
//!
//! The C library gives such blocks back to the kernel, so that each reuse would fault every page in again.

use std::alloc::{GlobalAlloc, Layout, System};
use std::ptr::{NonNull, null_mut};
#[cfg(not(all(test, loom)))]
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

// Only in this crate's own tests, since other crates keep shelves in statics.
#[cfg(all(test, loom))]
use loom::sync::atomic::AtomicPtr;

const SMALLEST: usize = 16 << 10;
const SIZES: usize = 9;
/// The allocator's own largest block. It keeps under 5 MiB in all.
const LARGEST: usize = 512 << 10;
/// For each size, though there is room for two blocks of any.
const MOST_BLOCKS: usize = 16;
const MOST_BYTES: usize = 1 << 20;
const ALIGNMENT: usize = 16;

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

pub struct Recycler(Shelves);

impl Recycler {
    #[cfg(not(all(test, loom)))]
    pub const fn empty() -> Self {
        Self(Shelves::empty())
    }

    fn take(&self, block: Layout) -> Option<*mut u8> {
        self.0.take(block.size()).map(NonNull::as_ptr)
    }

    fn keep(&self, block: Layout, memory: *mut u8) -> bool {
        NonNull::new(memory).is_some_and(|memory| self.0.keep(block.size(), memory))
    }
}

/// The block that serves this layout, if it is one that is recycled.
#[inline(always)]
fn block_for(layout: Layout) -> Option<Layout> {
    let size = Shelves::size_for(layout.size()).filter(|&size| size <= LARGEST && layout.align() <= ALIGNMENT)?;
    Layout::from_size_align(size, ALIGNMENT).ok()
}

// SAFETY: all memory comes from the system with the layout that `block_for` gives, or else the one asked for, and goes
// back with the same. A block on a shelf has no other owner, and one swap takes it off.
unsafe impl GlobalAlloc for Recycler {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let block = block_for(layout);
        // SAFETY: the caller's promise; a block is no smaller.
        block.and_then(|block| self.take(block)).unwrap_or_else(|| unsafe { System.alloc(block.unwrap_or(layout)) })
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as in `alloc`.
        unsafe { System.alloc_zeroed(block_for(layout).unwrap_or(layout)) }
    }

    #[inline]
    unsafe fn dealloc(&self, memory: *mut u8, layout: Layout) {
        let block = block_for(layout);
        if !block.is_some_and(|block| self.keep(block, memory)) {
            // SAFETY: the system gave it with this layout.
            unsafe { System.dealloc(memory, block.unwrap_or(layout)) }
        }
    }

    unsafe fn realloc(&self, memory: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        let Ok(wanted) = Layout::from_size_align(size, layout.align()) else { return null_mut() };
        let [old, new] = [layout, wanted].map(|layout| block_for(layout).unwrap_or(layout));
        // SAFETY: the system gave it with the old layout. Its `malloc` aligns every block of these sizes alike.
        unsafe { System.realloc(memory, old, new.size()) }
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
                let refused = (!shelves.keep(LARGEST, own)).then_some(own);
                let held = Vec::from_iter(refused.into_iter().chain(shelves.take(LARGEST)));
                // SAFETY: every block is a leaked cell.
                held.iter().for_each(|block| unsafe { block.cast::<Cell<u8>>().as_ref() }.set(1));
                held
            };
            let others = [shelves.clone(), shelves.clone()].map(|shelves| loom::thread::spawn(move || swap(shelves)));
            let mut blocks = swap(shelves.clone());
            blocks.extend(others.into_iter().flat_map(|other| other.join().unwrap()));
            blocks.extend(std::iter::from_fn(|| shelves.take(LARGEST)));
            blocks.sort();
            assert!(blocks.len() == 3 && blocks.is_sorted_by(|first, second| first < second));
        });
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use super::*;

    #[test]
    fn a_freed_block_serves_the_next_request_of_its_size_whole() {
        let recycler = Recycler::empty();
        let bytes = |size| Layout::from_size_align(size, 1).unwrap();
        // SAFETY: each block is used within its size, and freed once with its layout.
        unsafe {
            let first = recycler.realloc(recycler.alloc(bytes(100)), bytes(100), 40_000);
            recycler.dealloc(first, bytes(40_000));
            let (other, second) = (recycler.alloc(bytes(20_000)), recycler.alloc(bytes(65_536)));
            assert!(second == first && other != first && libc::malloc_usable_size(second.cast()) >= 65_536);
            assert_eq!(recycler.take(block_for(bytes(65_536)).unwrap()), None);

            let largest: Vec<_> = (0..5).map(|_| recycler.alloc(bytes(LARGEST))).collect();
            largest.iter().for_each(|&memory| recycler.dealloc(memory, bytes(LARGEST)));
            let kept = std::iter::from_fn(|| recycler.take(block_for(bytes(LARGEST)).unwrap()));
            assert_eq!(kept.count(), MOST_BYTES / LARGEST);
        }
    }
}
