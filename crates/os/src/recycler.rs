//! An allocator that keeps a few freed blocks: small ones, and those of the sizes that early messages have.

use std::alloc::{GlobalAlloc, Layout, System};
use std::ptr::{NonNull, null_mut};

use crate::Shelves;
use crate::spares::Spares;

/// Of the blocks on its shelves. They hold under 5 MiB in all.
const LARGEST: usize = 512 << 10;
const ALIGNMENT: usize = 16;

pub struct Recycler {
    small: Spares,
    large: Shelves,
}

impl Recycler {
    pub const fn empty() -> Self {
        Self { small: Spares::empty(), large: Shelves::empty() }
    }

    /// Only the first thread that calls this has its small blocks kept.
    pub fn favour_this_thread(&self) {
        self.small.claim();
    }

    #[inline(always)]
    fn take(&self, block: Layout) -> Option<*mut u8> {
        if is_small(block) { self.small.take(block) } else { self.large.take(block.size()) }.map(NonNull::as_ptr)
    }

    /// # Safety
    /// The memory is free, and its layout is from `block_for`.
    #[inline(always)]
    unsafe fn keep(&self, block: Layout, memory: *mut u8) -> bool {
        let Some(memory) = NonNull::new(memory) else { return false };
        // SAFETY: the caller's promise.
        if is_small(block) { unsafe { self.small.keep(block, memory) } } else { self.large.keep(block.size(), memory) }
    }
}

#[inline(always)]
fn is_small(block: Layout) -> bool {
    Spares::size_for(block.size()).is_some()
}

/// The block that serves this layout, if it is one that is recycled.
#[inline(always)]
fn block_for(layout: Layout) -> Option<Layout> {
    let large = || Shelves::size_for(layout.size()).filter(|&size| size <= LARGEST);
    let size = Spares::size_for(layout.size()).or_else(large).filter(|_| layout.align() <= ALIGNMENT)?;
    Layout::from_size_align(size, ALIGNMENT).ok()
}

// No method may be inlined. The compiler takes a block for as long as was asked, and drops stores to the link by that.
//
// SAFETY: all memory comes from the system with the layout that `block_for` gives, or else the one asked for, and goes
// back with the same. A block that is kept has no other owner, and is given out once.
unsafe impl GlobalAlloc for Recycler {
    #[inline(never)]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let block = block_for(layout);
        // SAFETY: the caller's promise; a block is no smaller.
        block.and_then(|block| self.take(block)).unwrap_or_else(|| unsafe { System.alloc(block.unwrap_or(layout)) })
    }

    #[inline(never)]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as in `alloc`.
        unsafe { System.alloc_zeroed(block_for(layout).unwrap_or(layout)) }
    }

    #[inline(never)]
    unsafe fn dealloc(&self, memory: *mut u8, layout: Layout) {
        let block = block_for(layout);
        // SAFETY: the caller has given it up.
        if !block.is_some_and(|block| unsafe { self.keep(block, memory) }) {
            // SAFETY: the system gave it with this layout.
            unsafe { System.dealloc(memory, block.unwrap_or(layout)) }
        }
    }

    #[inline(never)]
    unsafe fn realloc(&self, memory: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        let Ok(wanted) = Layout::from_size_align(size, layout.align()) else { return null_mut() };
        let [old, new] = [layout, wanted].map(|layout| block_for(layout).unwrap_or(layout));
        // SAFETY: the system gave it with the old layout. Its `malloc` aligns every block of these sizes alike.
        unsafe { System.realloc(memory, old, new.size()) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::shelves::MOST_BYTES;

    #[test]
    fn small_blocks_return_only_to_the_favoured_thread_and_are_long_enough() {
        let recycler = Recycler::empty();
        let bytes = |size| Layout::from_size_align(size, 8).unwrap();
        recycler.favour_this_thread();
        // SAFETY: each block is freed once, with its layout.
        unsafe {
            for size in 1..1100 {
                let blocks: Vec<_> = (0..10).map(|_| recycler.alloc(bytes(size))).collect();
                assert!(blocks.iter().all(|block| libc::malloc_usable_size(block.cast()) >= size));
                assert_eq!(std::collections::HashSet::<_>::from_iter(&blocks).len(), blocks.len());
                blocks.iter().for_each(|&block| recycler.dealloc(block, bytes(size)));
            }
        }
        let kept = || std::iter::from_fn(|| recycler.take(block_for(bytes(100)).unwrap())).count();
        let elsewhere = std::thread::scope(|scope| scope.spawn(|| (recycler.favour_this_thread(), kept()).1).join());
        assert_eq!((elsewhere.unwrap(), kept()), (0, 8));
    }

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
