//! Bytes that other processes and threads read and write too, as in a window.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, AtomicU64};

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

    /// `None` unless the word is aligned, and lies in these bytes and in host memory.
    #[inline(always)]
    pub fn word(&self, offset: usize) -> Option<&AtomicU32> {
        // SAFETY: the bytes live as long as `self`, and any bits are a valid atomic.
        self.aligned(offset).map(|word| unsafe { AtomicU32::from_ptr(word) })
    }

    /// See [`Shared::word`].
    #[inline(always)]
    pub fn long_word(&self, offset: usize) -> Option<&AtomicU64> {
        // SAFETY: as in `word`.
        self.aligned(offset).map(|word| unsafe { AtomicU64::from_ptr(word) })
    }

    #[inline(always)]
    fn aligned<T>(&self, offset: usize) -> Option<*mut T> {
        let start = self.bytes.bytes(offset, size_of::<T>())?.base;
        start.addr().is_multiple_of(size_of::<T>()).then_some(start.cast())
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
