//! Bytes that other processes and threads read and write too, as in a window.

use std::sync::Arc;

use ferry_os::Mapping;

use super::{BYTE, Buffer, Region, Source, Target};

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
    pub unsafe fn of_buffer(buffer: Buffer) -> Option<Self> {
        let Source(items) = buffer.source();
        let bytes = Region::new(items.run_start()?, items.len, BYTE.in_memory(items.memory()));
        Some(Self { bytes, _owner: Arc::new(buffer) })
    }

    /// # Safety
    /// As for [`Shared::of_buffer`].
    pub unsafe fn of_mapping(mapping: Arc<Mapping>) -> Self {
        Self { bytes: Region::of_bytes(mapping.start().as_ptr(), mapping.size()), _owner: mapping }
    }

    /// `None` if the bytes end before the part does.
    pub fn part(&self, offset: usize, len: usize) -> Option<Self> {
        Some(Self { bytes: self.bytes.any_bytes(offset, len)?, ..self.clone() })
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
        Target(self.bytes)
    }
}
