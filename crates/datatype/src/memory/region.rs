//! Where items lie. A region grants no access: the types that wrap it do.

use std::ops::Range;

use super::{BYTE, Memory};
use crate::{Datatype, copy, pack};

/// The size of the temporary between two layouts with gaps.
pub(crate) const STAGE_BYTES: usize = 8192;

#[derive(Clone, Copy)]
pub(crate) struct Region<'a> {
    pub base: *mut u8,
    pub count: usize,
    /// `count * datatype.size()`, which does not overflow.
    pub len: usize,
    pub datatype: &'a Datatype,
}

// SAFETY: it is only an address.
unsafe impl Send for Region<'_> {}
// SAFETY: as above.
unsafe impl Sync for Region<'_> {}

#[inline(always)]
pub(crate) fn fits(offset: usize, len: usize, total: usize) -> bool {
    offset <= total && len <= total - offset
}

impl<'a> Region<'a> {
    #[inline(always)]
    pub fn of_bytes(start: *mut u8, len: usize) -> Self {
        Self { base: start, count: len, len, datatype: BYTE }
    }

    #[inline(always)]
    pub fn new(base: *mut u8, count: usize, datatype: &'a Datatype) -> Self {
        Self { base, count, len: count.wrapping_mul(datatype.size()), datatype }
    }

    #[inline(always)]
    pub fn memory(self) -> Memory {
        self.datatype.summary().memory
    }

    /// The address of the data, if it is one run of host memory in packed order.
    #[inline(always)]
    pub fn dense_start(self) -> Option<*mut u8> {
        let summary = self.datatype.summary();
        (self.count <= summary.plain_limit).then(|| self.base.wrapping_offset(summary.true_lower))
    }

    /// The same in either kind of memory.
    #[inline(always)]
    pub fn run_start(self) -> Option<*mut u8> {
        self.datatype.is_dense(self.count).then(|| self.base.wrapping_offset(self.datatype.true_lower_bound()))
    }

    #[inline(always)]
    pub fn items(self, Range { start, end }: Range<usize>) -> Self {
        assert!(start == end || start < end && end <= self.count, "items beyond the end of the buffer");
        let base = self.base.wrapping_offset(self.datatype.extent().wrapping_mul(start as isize));
        Self::new(base, end - start, self.datatype)
    }

    #[inline(always)]
    pub fn bytes(self, offset: usize, len: usize) -> Option<Self> {
        let start = self.dense_start().filter(|_| fits(offset, len, self.len))?;
        Some(Self::of_bytes(start.wrapping_add(offset), len))
    }

    #[inline(always)]
    pub fn any_bytes(self, offset: usize, len: usize) -> Option<Self> {
        let start = self.run_start().filter(|_| fits(offset, len, self.len))?;
        Some(Self { datatype: BYTE.in_memory(self.memory()), ..Self::of_bytes(start.wrapping_add(offset), len) })
    }

    #[inline(always)]
    pub fn cast(self, displacement: isize, count: usize, datatype: &'a Datatype) -> Option<Self> {
        let (base, datatype) = (self.run_start()?.wrapping_offset(displacement), datatype.in_memory(self.memory()));
        let len = count.checked_mul(datatype.size())?;
        let (lowest, span) = datatype.span(count)?;
        let inside = len == 0 || fits(usize::try_from(lowest.checked_add(displacement)?).ok()?, span, self.len);
        inside.then_some(Self { base, count, len, datatype })
    }

    /// Copies `len` bytes, from packed byte `offset`, to `out`.
    ///
    /// # Safety
    /// The region must be readable, and `out` writable for that length.
    #[inline(always)]
    pub unsafe fn pack(self, offset: usize, out: *mut u8, len: usize) {
        assert!(fits(offset, len, self.len), "packing beyond the end of the buffer");
        // SAFETY: the range is in the region, and the caller vouches for both.
        unsafe {
            match self.dense_start() {
                Some(start) => copy::dense(start.wrapping_add(offset), out, len),
                None => pack::transfer::<true>(self.base, self.count, self.datatype, offset, out, len),
            }
        }
    }

    /// The reverse of `pack`.
    ///
    /// # Safety
    /// The region must be writable, and `data` readable for that length.
    #[inline(always)]
    pub unsafe fn unpack(self, offset: usize, data: *const u8, len: usize) {
        assert!(fits(offset, len, self.len), "unpacking beyond the end of the buffer");
        // SAFETY: the range is in the region, and the caller vouches for both. `data` is only read.
        unsafe {
            match self.dense_start() {
                Some(start) => copy::dense_into(self.len, data, start.wrapping_add(offset), len),
                None => pack::transfer::<false>(self.base, self.count, self.datatype, offset, data.cast_mut(), len),
            }
        }
    }
}
