//! Bytes that other processes and threads read and write too, as in a window.

use std::sync::Arc;

use ferry_os::Mapping;

use super::{Buffer, Region, Source, Target, fits};

/// Clones and parts refer to the same bytes, and keep them alive.
#[derive(Clone)]
pub struct Shared {
    bytes: Region<'static>,
    _owner: Arc<dyn Send + Sync>,
}

impl Shared {
    /// `None` if the buffer has gaps.
    ///
    /// # Safety
    /// Something else, such as a window's epochs, must keep each write to the bytes apart from other accesses to them.
    pub unsafe fn of_buffer(mut buffer: Buffer) -> Option<Self> {
        let bytes = Region::of_bytes(buffer.target().0.dense_start()?, buffer.len());
        Some(Self { bytes, _owner: Arc::new(buffer) })
    }

    /// # Safety
    /// As for [`Shared::of_buffer`].
    pub unsafe fn of_mapping(mapping: Arc<Mapping>) -> Self {
        Self { bytes: Region::of_bytes(mapping.start().as_ptr(), mapping.size()), _owner: mapping }
    }

    /// `None` if the bytes end before the part does.
    pub fn part(&self, offset: usize, len: usize) -> Option<Self> {
        Some(Self { bytes: self.range(offset, len)?, ..self.clone() })
    }

    #[inline(always)]
    fn range(&self, offset: usize, len: usize) -> Option<Region<'static>> {
        fits(offset, len, self.size()).then(|| Region::of_bytes(self.bytes.base.wrapping_add(offset), len))
    }

    #[inline(always)]
    pub fn size(&self) -> usize {
        self.bytes.count
    }

    pub fn address(&self) -> usize {
        self.bytes.base.addr()
    }

    #[inline(always)]
    pub fn source(&self) -> Source<'_> {
        self.target().into_source()
    }

    #[inline(always)]
    pub fn target(&self) -> Target<'_> {
        Target(Region::of_bytes(self.bytes.base, self.size()))
    }
}
