//! Items that may be written.

use std::mem::MaybeUninit;
use std::ops::Range;

use super::{Memory, Region, STAGE_BYTES, Source};
use crate::{Datatype, device};

pub struct Target<'a>(pub(crate) Region<'a>);

impl Default for Target<'_> {
    #[inline(always)]
    fn default() -> Self {
        Self::of(&mut [])
    }
}

impl<'a> Target<'a> {
    #[inline(always)]
    pub fn of(bytes: &'a mut [u8]) -> Self {
        Self(Region::of_bytes(bytes.as_mut_ptr(), bytes.len()))
    }

    /// # Safety
    /// The bytes must be valid, and not be touched otherwise, whenever they are used through the result.
    #[inline(always)]
    pub unsafe fn from_raw(start: *mut u8, len: usize) -> Self {
        Self(Region::of_bytes(start, len))
    }

    #[inline(always)]
    pub fn reborrow(&mut self) -> Target<'_> {
        Target(self.0)
    }

    #[inline(always)]
    pub fn source(&self) -> Source<'_> {
        Source(self.0)
    }

    #[inline(always)]
    pub fn into_source(self) -> Source<'a> {
        Source(self.0)
    }

    /// The bytes of data, as packed.
    #[inline(always)]
    pub fn len(&self) -> usize {
        self.0.len
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    #[inline(always)]
    pub fn count(&self) -> usize {
        self.0.count
    }

    #[inline(always)]
    pub fn memory(&self) -> Memory {
        self.0.memory()
    }

    /// See [`Source::base`].
    #[inline(always)]
    pub fn base(&self) -> *mut u8 {
        self.0.base
    }

    /// See [`Source::items`].
    #[inline(always)]
    pub fn items(self, items: Range<usize>) -> Self {
        Self(self.0.items(items))
    }

    /// Takes the first `count` items off.
    #[inline]
    pub fn split_off(&mut self, count: usize) -> Self {
        let first = Self(self.0.items(0..count));
        self.0 = self.0.items(count..self.0.count.max(count));
        first
    }

    /// # Panics
    /// If the two overlap, or are not all here.
    pub fn two_runs(self, first: Range<usize>, second: Range<usize>) -> (Self, Self) {
        assert!(first.end <= second.start || second.end <= first.start, "the runs overlap");
        (Self(self.0.items(first)), Self(self.0.items(second)))
    }

    /// See [`Source::bytes`].
    #[inline(always)]
    pub fn bytes(self, offset: usize, len: usize) -> Option<Self> {
        self.0.bytes(offset, len).map(Self)
    }

    /// See [`Source::any_bytes`].
    #[inline(always)]
    pub fn any_bytes(self, offset: usize, len: usize) -> Option<Self> {
        self.0.any_bytes(offset, len).map(Self)
    }

    /// See [`Source::cast`].
    #[inline(always)]
    pub fn cast(self, displacement: isize, count: usize, datatype: &'a Datatype) -> Option<Self> {
        self.0.cast(displacement, count, datatype).map(Self)
    }

    /// Stores `data` from packed byte `offset`.
    ///
    /// # Panics
    /// If the items end before `data` does.
    #[inline(always)]
    pub fn unpack(&mut self, offset: usize, data: &[u8]) {
        self.unpack_from(offset, Source::of(data));
    }

    /// [`Target::unpack`] from a source, which must have no gaps.
    #[inline(always)]
    pub fn unpack_from(&mut self, offset: usize, data: Source<'_>) {
        let region = self.0;
        // SAFETY: a target may be written, and a source read for its length.
        unsafe {
            match data.dense_start() {
                Some(start) => region.unpack(offset, start, data.len()),
                None => ferry_os::out_of_line(move || device::copy((region, offset), (data.0, 0), data.len())),
            }
        }
    }

    /// Copies as much data as both hold.
    #[inline(always)]
    pub fn copy_from(&mut self, source: Source<'_>) {
        let len = self.len().min(source.len());
        match (source.0.dense_start(), self.0.dense_start()) {
            // SAFETY: a target may be written, and a dense source read for its length.
            (Some(from), _) => unsafe { self.0.unpack(0, from, len) },
            // SAFETY: the reverse.
            (None, Some(to)) => unsafe { source.0.pack(0, to, len) },
            (None, None) => {
                let region = self.0;
                ferry_os::out_of_line(move || Target(region).copy_staged(source, len))
            }
        }
    }

    #[inline(never)]
    fn copy_staged(self, source: Source<'_>, len: usize) {
        if self.memory() == Memory::Device || source.memory() == Memory::Device {
            // SAFETY: a target may be written, and a source read.
            return unsafe { device::copy((self.0, 0), (source.0, 0), len) };
        }
        let mut stage = MaybeUninit::<[u8; STAGE_BYTES]>::uninit();
        for offset in (0..len).step_by(STAGE_BYTES) {
            let chunk = STAGE_BYTES.min(len - offset);
            // SAFETY: the chunk fits the stage, and is written there before it is read.
            unsafe {
                source.0.pack(offset, stage.as_mut_ptr().cast(), chunk);
                self.0.unpack(offset, stage.as_ptr().cast(), chunk);
            }
        }
    }
}
