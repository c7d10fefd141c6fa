//! Items with one owner.

use std::ops::Range;
use std::ptr;

use super::storage::{ALIGNMENT, Storage};
use super::{BYTE, Memory, Region, Source, Target, fits};
use crate::device::Pipeline;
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

    /// Like [`Buffer::scratch`], on the device that holds `other` if that is [long](Source::is_long_on_device) and there is room.
    #[inline(always)]
    pub fn scratch_beside(other: Source<'_>, count: usize, datatype: &Datatype) -> Result<Self> {
        let made = if other.is_long_on_device() { Self::on_device_of(other.0, count, datatype) } else { None };
        made.map_or_else(|| Self::scratch(count, datatype), Ok)
    }

    #[cold]
    pub(crate) fn on_device_of(other: Region<'_>, count: usize, datatype: &Datatype) -> Option<Self> {
        count.checked_mul(datatype.size())?;
        let (lowest, span) = datatype.span(count)?;
        let lead = lowest.rem_euclid(ALIGNMENT as isize);
        let memory = other.context()?.scratch(lead as usize + span)?;
        let base = memory.start().wrapping_offset(lead.wrapping_sub(lowest));
        let lent = Self::lent(Region::new(base, count, datatype.in_memory(Memory::Device)));
        Some(Self { storage: Some(Storage::on_device(Some(memory))), ..lent })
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

/// A device's data goes to and from a transport in few long copies, which run while the transport works. The first
/// piece starts a pass over the data, during which the buffer [holds references](Buffer::holds_references).
impl Buffer {
    /// The first of these packed bytes, as a source and the range in it.
    #[inline(always)]
    pub fn read_piece(&mut self, wanted: Range<usize>) -> (Source<'_>, Range<usize>) {
        if self.source().memory() == Memory::Host { (self.source(), wanted) } else { self.read_ahead(wanted) }
    }

    #[cold]
    fn read_ahead(&mut self, wanted: Range<usize>) -> (Source<'_>, Range<usize>) {
        assert!(wanted.start <= wanted.end && wanted.end <= self.len, "packing beyond the end of the buffer");
        match self.pipeline() {
            (items, Some(pipeline)) if !wanted.is_empty() => {
                // SAFETY: the items hold these bytes, and outlive the storage.
                let piece = unsafe { pipeline.read(items, wanted) };
                (piece, 0..piece.len())
            }
            (items, _) => (Source(items), wanted),
        }
    }

    /// Like [`Target::unpack`], but the items may not change until [`Buffer::end_pass`].
    pub fn write_piece(&mut self, offset: usize, data: &[u8]) {
        assert!(fits(offset, data.len(), self.len), "unpacking beyond the end of the buffer");
        match self.pipeline() {
            // SAFETY: the items hold these bytes, and outlive the storage.
            (items, Some(pipeline)) => unsafe { pipeline.write(items, offset, data) },
            (items, None) => Target(items).unpack(offset, data),
        }
    }

    /// Finishes the writes, and forgets what was read ahead.
    #[inline(never)]
    pub fn end_pass(&mut self) {
        if let Some(pipeline) = self.storage.as_mut().and_then(|storage| storage.resident()?.pipeline.take()) {
            // SAFETY: it has only ever had these items.
            unsafe { pipeline.finish(self.region()) }
        }
    }

    fn pipeline(&mut self) -> (Region<'_>, Option<&mut Pipeline>) {
        let items = Region::new(self.base, self.count, &self.datatype);
        if items.memory() == Memory::Host {
            return (items, None);
        }
        let resident = self.storage.get_or_insert_with(|| Storage::on_device(None)).resident();
        let pipeline = resident.and_then(|resident| {
            resident.pipeline = resident.pipeline.take().or_else(|| Pipeline::new(items));
            resident.pipeline.as_mut()
        });
        (items, pipeline)
    }
}
