//! Consecutive bytes. Unlike a [`Buffer`] they own nothing, so a fast path keeps them in registers.

use std::marker::PhantomData;
use std::mem::MaybeUninit;

use crate::buffer::{STAGE_BYTES, fits};
use crate::{Buffer, Datatype, copy};

#[derive(Clone, Copy)]
pub struct Bytes<'a> {
    start: *mut u8,
    len: usize,
    owner: PhantomData<&'a Buffer>,
}

impl Buffer {
    /// [`Buffer::byte_range`], borrowed.
    #[inline(always)]
    pub fn bytes(&self, offset: usize, len: usize) -> Option<Bytes<'_>> {
        let start = self.dense_start().filter(|_| fits(offset, len, self.len()))?.wrapping_add(offset);
        Some(Bytes { start, len, owner: PhantomData })
    }
}

/// Memory that a message can be stored in.
pub trait Room: Copy {
    fn room(self) -> usize;

    /// # Panics
    /// If `data` does not fit.
    fn fill_start(self, data: &[u8]);
}

impl Room for &Buffer {
    #[inline(always)]
    fn room(self) -> usize {
        self.len()
    }

    #[inline(always)]
    fn fill_start(self, data: &[u8]) {
        self.unpack(0, data);
    }
}

impl Room for Bytes<'_> {
    #[inline(always)]
    fn room(self) -> usize {
        self.len
    }

    #[inline(always)]
    fn fill_start(self, data: &[u8]) {
        assert!(data.len() <= self.len, "storing beyond the end of the bytes");
        // SAFETY: both hold that many bytes.
        unsafe { copy::dense(data.as_ptr(), self.start, data.len()) }
    }
}

impl<'a> From<&'a mut [u8]> for Bytes<'a> {
    #[inline(always)]
    fn from(slice: &'a mut [u8]) -> Self {
        Self { start: slice.as_mut_ptr(), len: slice.len(), owner: PhantomData }
    }
}

impl Bytes<'static> {
    /// # Panics
    /// Unless the bytes are just `count` items of a predefined type without gaps.
    #[inline(always)]
    pub fn into_items(self, count: usize, datatype: &Datatype) -> Buffer {
        assert!(datatype.plain_len(count) == Some(self.len), "the bytes are not these items");
        // SAFETY: the items are the bytes, which carry the same promise, with no end to it.
        unsafe { Buffer::from_raw(self.start, count, datatype) }
    }
}

impl Bytes<'_> {
    /// # Safety
    /// Whenever the bytes are read or written, they must be valid for that.
    #[inline(always)]
    pub unsafe fn from_raw(start: *mut u8, len: usize) -> Self {
        Self { start, len, owner: PhantomData }
    }

    #[inline(always)]
    pub fn size(self) -> usize {
        self.len
    }

    /// # Panics
    /// If the bytes end before the part does.
    #[inline(always)]
    pub fn part(self, offset: usize, len: usize) -> Self {
        assert!(fits(offset, len, self.len), "a part beyond the end of the bytes");
        Self { start: self.start.wrapping_add(offset), len, owner: PhantomData }
    }

    #[inline(always)]
    pub fn is_at(self, other: Bytes<'_>) -> bool {
        self.start == other.start
    }

    #[inline(always)]
    pub(crate) fn start(self) -> *mut u8 {
        self.start
    }

    /// [`Buffer::pack`] into these bytes.
    #[inline(always)]
    pub fn pack_from(self, data: &Buffer, offset: usize) {
        // SAFETY: they are valid for their length.
        unsafe { data.pack_raw(offset, self.start, self.len) }
    }

    /// [`Buffer::pack_uncached`] into these bytes.
    pub fn pack_uncached_from(self, data: &Buffer, offset: usize) {
        if let Some(bytes) = data.bytes(offset, self.len) {
            // SAFETY: both hold that many bytes.
            return unsafe { copy::uncached(bytes.start, self.start, self.len) };
        }
        let mut stage = MaybeUninit::<[u8; STAGE_BYTES]>::uninit();
        for at in (0..self.len).step_by(STAGE_BYTES) {
            let chunk = STAGE_BYTES.min(self.len - at);
            // SAFETY: the chunk fits the stage and the bytes, and is written to the stage before it is read.
            unsafe {
                data.pack_raw(offset + at, stage.as_mut_ptr().cast(), chunk);
                copy::uncached(stage.as_ptr().cast(), self.start.add(at), chunk);
            }
        }
    }

    /// [`Buffer::unpack`] from these bytes.
    #[inline(always)]
    pub fn unpack_into(self, data: &Buffer, offset: usize) {
        // SAFETY: they are valid for their length.
        unsafe { data.unpack_raw(offset, self.start, self.len) }
    }

    /// Copies as many bytes as both hold.
    #[inline(always)]
    pub fn copy_from(self, source: Bytes<'_>) {
        // SAFETY: each is valid for its length.
        unsafe { copy::dense(source.start, self.start, self.len.min(source.len)) }
    }

    /// The first 8 bytes at most, as a little-endian integer.
    #[inline(always)]
    pub fn load(self) -> u64 {
        let mut value = [0; 8];
        // SAFETY: both hold that many bytes, and the local is apart from all else.
        unsafe { self.start.copy_to_nonoverlapping(value.as_mut_ptr(), self.len.min(8)) };
        u64::from_le_bytes(value)
    }

    /// The reverse of [`Bytes::load`]. High bytes that find no room are dropped.
    #[inline(always)]
    pub fn store(self, value: u64) {
        // SAFETY: as in `load`.
        unsafe { self.start.copy_from_nonoverlapping(value.to_le_bytes().as_ptr(), self.len.min(8)) }
    }
}
