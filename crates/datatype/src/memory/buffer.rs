//! Items with one owner.

use std::ptr;

use super::storage::{ALIGNMENT, Storage};
use super::{BYTE, Memory, Region, Source, Target};
use crate::{Datatype, Result, TypeError};

/// The most padding kept on each side of a scratch buffer's data.
const SCRATCH_MARGIN_LIMIT: usize = 1024;

/// Its memory is its own, or a [`Loan`](super::Loan).
pub struct Buffer {
    base: *mut u8,
    count: usize,
    len: usize,
    datatype: Datatype,
    storage: Option<Storage>,
}

// SAFETY: the memory is not tied to a thread.
unsafe impl Send for Buffer {}
// SAFETY: a shared buffer is only read.
unsafe impl Sync for Buffer {}

impl Default for Buffer {
    #[inline]
    fn default() -> Self {
        Self::lent(Region::of_bytes(ptr::dangling_mut(), 0))
    }
}

impl Buffer {
    #[inline(always)]
    pub(super) fn lent(Region { base, count, len, datatype }: Region<'_>) -> Self {
        Self { base, count, len, datatype: datatype.clone(), storage: None }
    }

    /// Bytes that are all zero.
    pub fn zeroed(len: usize) -> Result<Self> {
        Storage::zeroed(len).map(|storage| Self::owning(storage, 0, len, BYTE))
    }

    /// A copy of `bytes`. Like a `Vec`, it aborts when memory runs out.
    pub fn from_bytes(bytes: &[u8]) -> Self {
        let copy = Source::of(bytes).packed_copy();
        copy.unwrap_or_else(|_| std::alloc::handle_alloc_error(std::alloc::Layout::for_value(bytes)))
    }

    /// Items in host memory, laid out and aligned as in a user's buffer. They hold zero, or what an earlier buffer held.
    pub fn scratch(count: usize, datatype: &Datatype) -> Result<Self> {
        count.checked_mul(datatype.size()).ok_or(TypeError::Overflow)?;
        let (lowest, span) = datatype.span(count).ok_or(TypeError::Overflow)?;
        // A user's reduction may assign whole structs, so the padding around the data must exist too.
        let gap = datatype.extent().unsigned_abs().saturating_sub(datatype.true_extent() as usize);
        let margin = gap.min(SCRATCH_MARGIN_LIMIT).next_multiple_of(ALIGNMENT);
        let lead = margin + lowest.rem_euclid(ALIGNMENT as isize) as usize;
        let storage = Storage::reused(lead + span + margin)?;
        Ok(Self::owning(storage, (lead as isize).wrapping_sub(lowest), count, datatype.in_memory(Memory::Host)))
    }

    fn owning(storage: Storage, base: isize, count: usize, datatype: &Datatype) -> Self {
        let lent = Self::lent(Region::new(storage.start().wrapping_offset(base), count, datatype));
        Self { storage: Some(storage), ..lent }
    }

    #[inline(always)]
    fn region(&self) -> Region<'_> {
        Region { base: self.base, count: self.count, len: self.len, datatype: &self.datatype }
    }

    #[inline(always)]
    pub fn source(&self) -> Source<'_> {
        Source(self.region())
    }

    #[inline(always)]
    pub fn target(&mut self) -> Target<'_> {
        Target(self.region())
    }

    /// The bytes of data, as packed.
    #[inline(always)]
    pub fn len(&self) -> usize {
        self.len
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The data, packed.
    pub fn to_vec(&self) -> Vec<u8> {
        self.source().to_vec()
    }

    /// Whether it keeps memory or a derived datatype alive, so that dropping it matters.
    #[inline(always)]
    pub fn holds_references(&self) -> bool {
        self.storage.is_some() | self.datatype.is_derived()
    }
}
