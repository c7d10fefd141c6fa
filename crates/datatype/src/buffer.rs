//! Items of a datatype in memory. The memory is reached through raw pointers only, never as a slice.

use std::fmt;
use std::mem::MaybeUninit;
use std::ptr::{self, NonNull};
use std::sync::Arc;

use ferry_os::Mapping;

use crate::storage::{ALIGNMENT, Storage};
use crate::{Bytes, Datatype, Predefined, Result, TypeError, copy, pack};

/// The size of the temporary between two layouts with gaps.
pub(crate) const STAGE_BYTES: usize = 8192;

/// Scratch buffers up to this size start zeroed.
const ZEROED_SCRATCH_BYTES: usize = 256;

/// The most padding kept on each side of a scratch buffer's data.
const SCRATCH_MARGIN_LIMIT: usize = 1024;

const BYTE: Datatype = Datatype::predefined(Predefined::Byte);

/// `count` items of a datatype at an address. Clones and slices refer to the same memory.
#[derive(Clone)]
pub struct Buffer {
    base: *mut u8,
    /// The first byte of data, if all the data is one run.
    dense: Option<NonNull<u8>>,
    len: usize,
    count: usize,
    datatype: Datatype,
    storage: Option<Storage>,
}

const _: () = assert!(size_of::<Buffer>() <= 56 && size_of::<Datatype>() <= 16);

// SAFETY: the memory is not tied to a thread, and the count of its owners is atomic.
unsafe impl Send for Buffer {}
// SAFETY: no reference into the memory is ever made. As in MPI, whoever starts operations keeps their writes apart.
unsafe impl Sync for Buffer {}

impl fmt::Debug for Buffer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} x {:?} at {:p}", self.count, self.datatype, self.base)
    }
}

impl Default for Buffer {
    fn default() -> Buffer {
        Buffer::empty()
    }
}

impl Buffer {
    /// A null `base` is `MPI_BOTTOM`.
    ///
    /// # Safety
    /// `count * datatype.size()` must not overflow. Whenever this buffer, a clone or a slice is read or written, the
    /// data it describes must be valid for that.
    #[inline(always)]
    pub unsafe fn from_raw(base: *mut u8, count: usize, datatype: &Datatype) -> Buffer {
        Buffer::new(base, count, datatype, None)
    }

    #[inline(always)]
    fn new(base: *mut u8, count: usize, datatype: &Datatype, storage: Option<Storage>) -> Buffer {
        let summary = datatype.summary();
        let start =
            if count <= summary.dense_limit { base.wrapping_offset(summary.true_lower) } else { ptr::null_mut() };
        let len = count.wrapping_mul(summary.size);
        Buffer { base, dense: NonNull::new(start), len, count, datatype: datatype.clone(), storage }
    }

    #[inline]
    pub fn empty() -> Buffer {
        Buffer::new(ptr::dangling_mut(), 0, &BYTE, None)
    }

    /// Owned bytes, all zero.
    pub fn zeroed(len: usize) -> Result<Buffer> {
        let storage = Storage::new(len, true)?;
        Ok(Buffer::new(storage.start(), len, &BYTE, Some(storage)))
    }

    /// All the bytes of a mapping, which lives as long as any slice of them.
    pub fn of_mapping(mapping: Arc<Mapping>) -> Result<Buffer> {
        Ok(Buffer::new(mapping.start().as_ptr(), mapping.size(), &BYTE, Some(Storage::keeping(mapping)?)))
    }

    /// An owned copy of `bytes`. Like a `Vec`, it aborts when memory runs out.
    pub fn from_bytes(bytes: &[u8]) -> Buffer {
        let storage = Storage::new(bytes.len(), false)
            .unwrap_or_else(|_| std::alloc::handle_alloc_error(std::alloc::Layout::for_value(bytes)));
        let buffer = Buffer::new(storage.start(), bytes.len(), &BYTE, Some(storage));
        buffer.unpack(0, bytes);
        buffer
    }

    /// Owned items, laid out and aligned as in a user's buffer. Write them before reading them.
    pub fn scratch(count: usize, datatype: &Datatype) -> Result<Buffer> {
        count.checked_mul(datatype.size()).ok_or(TypeError::Overflow)?;
        let (lowest, span) = datatype.span(count).ok_or(TypeError::Overflow)?;
        // A user's reduction may assign whole structs, so the padding around the data must exist too.
        let gap = datatype.extent().unsigned_abs().saturating_sub(datatype.true_extent() as usize);
        let margin = gap.min(SCRATCH_MARGIN_LIMIT).next_multiple_of(ALIGNMENT);
        let lead = margin + lowest.rem_euclid(ALIGNMENT as isize) as usize;
        let storage = Storage::new(lead + span + margin, span <= ZEROED_SCRATCH_BYTES)?;
        let base = storage.start().wrapping_add(lead).wrapping_offset(lowest.wrapping_neg());
        Ok(Buffer::new(base, count, datatype, Some(storage)))
    }

    /// The bytes of data, as packed.
    #[inline(always)]
    pub fn len(&self) -> usize {
        self.len
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    #[inline(always)]
    pub fn count(&self) -> usize {
        self.count
    }

    #[inline(always)]
    pub fn datatype(&self) -> &Datatype {
        &self.datatype
    }

    #[inline(always)]
    pub fn base(&self) -> *mut u8 {
        self.base
    }

    /// Whether it keeps memory or a derived datatype alive, so that dropping it matters.
    #[inline(always)]
    pub fn holds_references(&self) -> bool {
        self.storage.is_some() || self.datatype.is_derived()
    }

    /// The address of the data, if it is one run in packed order. An empty buffer is dense.
    #[inline(always)]
    pub fn dense_start(&self) -> Option<*mut u8> {
        self.dense.map(NonNull::as_ptr).or(self.is_empty().then_some(self.base))
    }

    /// Items `first..first + count`.
    ///
    /// # Panics
    /// If they are not all in the buffer.
    #[inline]
    pub fn items(&self, first: usize, count: usize) -> Buffer {
        assert!(count == 0 || fits(first, count, self.count), "items beyond the end of the buffer");
        let base = self.base.wrapping_offset(self.datatype.extent().wrapping_mul(first as isize));
        Buffer::new(base, count, &self.datatype, self.storage.clone())
    }

    /// Some bytes of a dense buffer. `None` if it has gaps or ends before them.
    #[inline]
    pub fn byte_range(&self, offset: usize, len: usize) -> Option<Buffer> {
        let start = self.dense_start().filter(|_| fits(offset, len, self.len))?;
        Some(Buffer::new(start.wrapping_add(offset), len, &BYTE, self.storage.clone()))
    }

    /// Other items, based at the start of a dense buffer. `None` if it has gaps or their data does not lie within it.
    #[inline]
    pub fn cast(&self, count: usize, datatype: &Datatype) -> Option<Buffer> {
        self.cast_at(0, count, datatype)
    }

    /// Like [`Buffer::cast`], with the base `displacement` bytes from the start.
    #[inline]
    pub fn cast_at(&self, displacement: isize, count: usize, datatype: &Datatype) -> Option<Buffer> {
        let base = self.dense_start()?.wrapping_offset(displacement);
        let len = count.checked_mul(datatype.size())?;
        let (lowest, span) = datatype.span(count)?;
        let inside = len == 0 || fits(usize::try_from(lowest.checked_add(displacement)?).ok()?, span, self.len);
        inside.then(|| Buffer::new(base, count, datatype, self.storage.clone()))
    }

    /// Fills `out` with the data from packed byte `offset`.
    ///
    /// # Panics
    /// If the buffer ends before `out` is full.
    #[inline(always)]
    pub fn pack(&self, offset: usize, out: &mut [u8]) {
        // SAFETY: the slice is writable for its length.
        unsafe { self.pack_raw(offset, out.as_mut_ptr(), out.len()) }
    }

    /// Like [`Buffer::pack`], and leaves `out` in memory rather than in this core's caches, where that is known to pay.
    pub fn pack_uncached(&self, offset: usize, out: &mut [u8]) {
        Bytes::from(out).pack_uncached_from(self, offset);
    }

    /// Stores `data` from packed byte `offset`.
    ///
    /// # Panics
    /// If the buffer ends before `data` does.
    #[inline(always)]
    pub fn unpack(&self, offset: usize, data: &[u8]) {
        // SAFETY: the slice is readable for its length.
        unsafe { self.unpack_raw(offset, data.as_ptr(), data.len()) }
    }

    /// [`Buffer::pack`] into memory that cannot be a slice.
    ///
    /// # Safety
    /// `len` bytes must be writable at `out`.
    #[inline(always)]
    pub unsafe fn pack_raw(&self, offset: usize, out: *mut u8, len: usize) {
        assert!(fits(offset, len, self.len), "packing beyond the end of the buffer");
        // SAFETY: the range is in the buffer, and the caller vouches for `out`.
        unsafe {
            match self.dense {
                Some(start) => copy::dense(start.as_ptr().wrapping_add(offset), out, len),
                None => pack::transfer::<true>(self.base, self.count, &self.datatype, offset, out, len),
            }
        }
    }

    /// [`Buffer::unpack`] from memory that cannot be a slice.
    ///
    /// # Safety
    /// `len` bytes must be readable at `data`.
    #[inline(always)]
    pub unsafe fn unpack_raw(&self, offset: usize, data: *const u8, len: usize) {
        assert!(fits(offset, len, self.len), "unpacking beyond the end of the buffer");
        // SAFETY: the range is in the buffer, and the caller vouches for `data`, which is only read.
        unsafe {
            match self.dense {
                Some(start) => copy::dense_into(self.len, data, start.as_ptr().wrapping_add(offset), len),
                None => pack::transfer::<false>(self.base, self.count, &self.datatype, offset, data.cast_mut(), len),
            }
        }
    }

    /// [`Buffer::pack`] into `len` bytes of a dense buffer, from its byte `at`.
    ///
    /// # Panics
    /// If `dense` has gaps, or either buffer ends too soon.
    #[inline(always)]
    pub fn pack_into(&self, offset: usize, dense: &Buffer, at: usize, len: usize) {
        // SAFETY: the range is in `dense`.
        unsafe { self.pack_raw(offset, dense.dense_range(at, len), len) }
    }

    /// The reverse of [`Buffer::pack_into`].
    #[inline(always)]
    pub fn unpack_from(&self, offset: usize, dense: &Buffer, at: usize, len: usize) {
        // SAFETY: the range is in `dense`.
        unsafe { self.unpack_raw(offset, dense.dense_range(at, len), len) }
    }

    #[inline(always)]
    pub(crate) fn dense_range(&self, at: usize, len: usize) -> *mut u8 {
        self.dense_start().filter(|_| fits(at, len, self.len)).expect("a range of a dense buffer").wrapping_add(at)
    }

    /// The data, packed.
    pub fn to_vec(&self) -> Vec<u8> {
        let mut bytes = vec![0; self.len];
        self.pack(0, &mut bytes);
        bytes
    }

    /// The data, packed into owned bytes.
    pub fn packed_copy(&self) -> Result<Buffer> {
        let storage = Storage::new(self.len, false)?;
        let copy = Buffer::new(storage.start(), self.len, &BYTE, Some(storage));
        copy.copy_from(self);
        Ok(copy)
    }

    /// Copies as much data as both buffers hold.
    #[inline]
    pub fn copy_from(&self, source: &Buffer) {
        let len = self.len.min(source.len);
        match (source.dense, self.dense) {
            (Some(from), Some(to)) if from == to => {}
            // SAFETY: a dense buffer is valid for its length.
            (Some(from), _) => unsafe { self.unpack_raw(0, from.as_ptr(), len) },
            // SAFETY: likewise.
            (None, Some(to)) => unsafe { source.pack_raw(0, to.as_ptr(), len) },
            (None, None) => self.copy_staged(source, len),
        }
    }

    fn copy_staged(&self, source: &Buffer, len: usize) {
        if self.base == source.base && self.datatype.is_same(&source.datatype) {
            return;
        }
        let mut stage = MaybeUninit::<[u8; STAGE_BYTES]>::uninit();
        for offset in (0..len).step_by(STAGE_BYTES) {
            let chunk = STAGE_BYTES.min(len - offset);
            // SAFETY: the chunk fits the stage, and is written there before it is read.
            unsafe {
                source.pack_raw(offset, stage.as_mut_ptr().cast(), chunk);
                self.unpack_raw(offset, stage.as_ptr().cast(), chunk);
            }
        }
    }
}

#[inline(always)]
pub(crate) fn fits(offset: usize, len: usize, total: usize) -> bool {
    offset <= total && len <= total - offset
}
