//! The small blocks that one thread has freed, kept for its next requests.
//!
//! Making and freeing a handle, a request or a datatype takes several. Each pair of calls to the C library costs about
//! 130 instructions, and a list that only one thread touches about 50.

use std::alloc::Layout;
use std::ptr::{NonNull, null_mut};
use std::sync::atomic::Ordering::{Relaxed, Release};
use std::sync::atomic::{AtomicPtr, AtomicUsize};

use crate::asymmetry::thread_id;

const STEP: usize = 16;
/// Sizes are so much past a multiple of the step, as are those that `malloc` really gives.
const EXCESS: usize = 8;
const SIZES: usize = 64;
/// For each size. That is under 300 KiB in all.
const MOST_BLOCKS: usize = 8;

/// The start of a block that is kept.
struct Link {
    next: *mut Link,
    /// How many follow.
    depth: usize,
}

pub(crate) struct Spares {
    /// Set once. If that thread ends, a later one may get its id, and the blocks with it.
    owner: AtomicUsize,
    lists: [AtomicPtr<Link>; SIZES],
}

impl Spares {
    pub const fn empty() -> Self {
        Self { owner: AtomicUsize::new(0), lists: [const { AtomicPtr::new(null_mut()) }; _] }
    }

    /// Makes this thread the owner, unless there is one.
    pub fn claim(&self) {
        _ = self.owner.compare_exchange(0, thread_id(), Relaxed, Relaxed);
    }

    /// The size of the block that serves `len` bytes, if it is one that is kept.
    #[inline(always)]
    pub fn size_for(len: usize) -> Option<usize> {
        (len <= SIZES * STEP + EXCESS).then(|| (len + STEP - 1 - EXCESS).max(STEP) / STEP * STEP + EXCESS)
    }

    #[inline(always)]
    fn own_list(&self, block: Layout) -> Option<&AtomicPtr<Link>> {
        self.lists.get(block.size() / STEP - 1).filter(|_| self.owner.load(Relaxed) == thread_id())
    }

    #[inline(always)]
    pub fn take(&self, block: Layout) -> Option<NonNull<u8>> {
        let list = self.own_list(block)?;
        let first = NonNull::new(list.load(Relaxed))?;
        // SAFETY: a block in the list starts with a link, and only this thread uses the list.
        list.store(unsafe { first.as_ref() }.next, Release);
        Some(first.cast())
    }

    /// Returns false if there is no room.
    ///
    /// # Safety
    /// The memory is a free block with this layout, whose size is from `size_for` and whose alignment suits a pointer.
    #[inline(always)]
    pub unsafe fn keep(&self, block: Layout, memory: NonNull<u8>) -> bool {
        let Some(list) = self.own_list(block) else { return false };
        let next = list.load(Relaxed);
        // SAFETY: as in `take`.
        let depth = unsafe { next.as_ref() }.map_or(0, |next| next.depth + 1);
        if depth < MOST_BLOCKS {
            // SAFETY: the caller's promise, and the smallest block holds a link.
            unsafe { memory.cast().write(Link { next, depth }) };
            // In this order, the list is whole in a child that another thread forks at any moment.
            list.store(memory.as_ptr().cast(), Release);
        }
        depth < MOST_BLOCKS
    }
}
