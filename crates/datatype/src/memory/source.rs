//! Items that may be read.

use std::mem::MaybeUninit;
use std::ops::Range;

use ferry_os::out_of_line;

use super::{Buffer, Memory, Region, STAGE_BYTES, Target};
use crate::{Datatype, Result, copy, device};

const LONGEST_FOR_HOST: usize = 128 << 10;

#[derive(Clone, Copy)]
pub struct Source<'a>(pub(crate) Region<'a>);

impl Default for Source<'_> {
    #[inline(always)]
    fn default() -> Self {
        Self::of(&[])
    }
}

impl<'a> Source<'a> {
    #[inline(always)]
    pub fn of(bytes: &'a [u8]) -> Self {
        Self(Region::of_bytes(bytes.as_ptr().cast_mut(), bytes.len()))
    }

    /// # Safety
    /// The bytes must be readable, and not be written, whenever they are read through the result.
    #[inline(always)]
    pub unsafe fn from_raw(start: *const u8, len: usize) -> Self {
        Self(Region::of_bytes(start.cast_mut(), len))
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
    pub fn datatype(&self) -> &'a Datatype {
        self.0.datatype
    }

    #[inline(always)]
    pub fn memory(&self) -> Memory {
        self.0.memory()
    }

    /// What the datatype's displacements count from. It may be a device's address.
    #[inline(always)]
    pub fn base(&self) -> *const u8 {
        self.0.base
    }

    /// The address of the data, if it is one run of host memory in packed order.
    #[inline(always)]
    pub fn dense_start(&self) -> Option<*const u8> {
        self.0.dense_start().map(<*mut u8>::cast_const)
    }

    #[inline(always)]
    pub fn is_dense(&self) -> bool {
        self.dense_start().is_some()
    }

    /// # Panics
    /// If they are not all here.
    #[inline(always)]
    pub fn items(self, items: Range<usize>) -> Self {
        Self(self.0.items(items))
    }

    /// Like [`Source::bytes`], in either kind of memory.
    #[inline(always)]
    pub fn any_bytes(self, offset: usize, len: usize) -> Option<Self> {
        self.0.any_bytes(offset, len).map(Self)
    }

    /// Some bytes of dense data. `None` if it has gaps, lies on a device or ends before them.
    #[inline(always)]
    pub fn bytes(self, offset: usize, len: usize) -> Option<Self> {
        self.0.bytes(offset, len).map(Self)
    }

    /// Other items within one run of either kind of memory, based `displacement` bytes from its start.
    /// `None` if they do not lie within it.
    #[inline(always)]
    pub fn cast(self, displacement: isize, count: usize, datatype: &'a Datatype) -> Option<Self> {
        self.0.cast(displacement, count, datatype).map(Self)
    }

    /// Fills `out` with the data from packed byte `offset`.
    ///
    /// # Panics
    /// If the data ends before `out` is full.
    #[inline(always)]
    pub fn pack(self, offset: usize, out: &mut [u8]) {
        self.pack_into(offset, Target::of(out));
    }

    /// [`Source::pack`] into a target, which must have no gaps.
    #[inline(always)]
    pub fn pack_into(self, offset: usize, out: Target<'_>) {
        // SAFETY: a source may be read, and a target written for its length.
        unsafe {
            match out.0.dense_start() {
                Some(start) => self.0.pack(offset, start, out.len()),
                None => out_of_line(move || device::copy((out.0, 0), (self.0, offset), out.len())),
            }
        }
    }

    /// Like [`Source::pack_into`], and leaves `out` in memory rather than in this core's caches, where that pays.
    pub fn pack_uncached_into(self, offset: usize, out: Target<'_>) {
        let (Some(start), len, Memory::Host) = (out.0.dense_start(), out.len(), self.memory()) else {
            return out_of_line(move || self.pack_into(offset, out));
        };
        if let Some(bytes) = self.0.bytes(offset, len) {
            // SAFETY: both hold that many bytes.
            return unsafe { copy::uncached(bytes.base, start, len) };
        }
        let mut stage = MaybeUninit::<[u8; STAGE_BYTES]>::uninit();
        for at in (0..len).step_by(STAGE_BYTES) {
            let chunk = STAGE_BYTES.min(len - at);
            // SAFETY: the chunk fits the stage and the target, and is written to the stage before it is read.
            unsafe {
                self.0.pack(offset + at, stage.as_mut_ptr().cast(), chunk);
                copy::uncached(stage.as_ptr().cast(), start.add(at), chunk);
            }
        }
    }

    /// The first `N` packed bytes.
    #[inline(always)]
    pub fn to_array<const N: usize>(self) -> [u8; N] {
        let mut bytes = [0; N];
        self.pack(0, &mut bytes);
        bytes
    }

    /// The data, packed.
    pub fn to_vec(self) -> Vec<u8> {
        let mut bytes = vec![0; self.len()];
        self.pack(0, &mut bytes);
        bytes
    }

    /// A copy in host memory, with the same layout.
    pub fn host_copy(self) -> Result<Buffer> {
        let mut copy = Buffer::scratch(self.count(), self.datatype())?;
        copy.target().copy_from(self);
        Ok(copy)
    }

    /// Whether it is worth keeping on its device. Less takes fewer of the driver's calls in a host copy.
    #[inline(always)]
    pub fn is_long_on_device(&self) -> bool {
        self.len() > LONGEST_FOR_HOST && self.memory() == Memory::Device
    }

    /// What tells the GPU that holds the data from the host's other GPUs.
    pub fn device_id(self) -> Option<u32> {
        (self.memory() == Memory::Device).then(|| self.0.context().map_or(0, |context| context.device_id))
    }

    /// The data, packed [beside](Buffer::scratch_beside) itself.
    pub fn packed_beside(self) -> Result<Buffer> {
        let mut copy = Buffer::scratch_beside(self, self.len(), super::BYTE)?;
        copy.target().copy_from(self);
        Ok(copy)
    }

    /// The data, packed in host memory.
    pub fn packed_copy(self) -> Result<Buffer> {
        let mut copy = Buffer::scratch(self.len(), super::BYTE)?;
        copy.target().copy_from(self);
        Ok(copy)
    }
}
