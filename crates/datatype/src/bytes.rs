//! Consecutive bytes. Unlike a [`Buffer`] they own nothing, so a fast path keeps them in registers.

use std::marker::PhantomData;

use crate::buffer::fits;
use crate::{Buffer, copy};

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
