//! The memory of an owned buffer: a reference count and the bytes in one allocation, behind a thin pointer.

use std::alloc::{self, Layout};
use std::ptr::NonNull;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering, fence};

use ferry_os::Mapping;

use crate::{Result, TypeError};

/// The strictest alignment of a predefined type.
pub(crate) const ALIGNMENT: usize = 16;

#[repr(C, align(16))]
struct Header {
    owners: AtomicUsize,
    layout: Layout,
    /// Where the bytes are, if they do not follow the header.
    mapping: Option<Arc<Mapping>>,
}

pub(crate) struct Storage(NonNull<Header>);

impl Storage {
    pub fn new(len: usize, zeroed: bool) -> Result<Storage> {
        let layout = Layout::from_size_align(len.saturating_add(size_of::<Header>()), ALIGNMENT);
        let layout = layout.map_err(|_| TypeError::OutOfMemory)?;
        // SAFETY: the header makes the size nonzero.
        let memory = unsafe { if zeroed { alloc::alloc_zeroed(layout) } else { alloc::alloc(layout) } };
        let header = NonNull::new(memory.cast::<Header>()).ok_or(TypeError::OutOfMemory)?;
        // SAFETY: the allocation starts with aligned room for a header.
        unsafe { header.write(Header { owners: AtomicUsize::new(1), layout, mapping: None }) };
        Ok(Storage(header))
    }

    /// No bytes of its own, but it keeps the mapping alive.
    pub fn keeping(mapping: Arc<Mapping>) -> Result<Storage> {
        let mut storage = Storage::new(0, false)?;
        // SAFETY: this is the only owner so far.
        unsafe { storage.0.as_mut() }.mapping = Some(mapping);
        Ok(storage)
    }

    pub fn start(&self) -> *mut u8 {
        self.0.as_ptr().wrapping_add(1).cast()
    }

    fn header(&self) -> &Header {
        // SAFETY: the header lives as long as any owner.
        unsafe { self.0.as_ref() }
    }
}

impl Clone for Storage {
    #[inline]
    fn clone(&self) -> Storage {
        self.header().owners.fetch_add(1, Ordering::Relaxed);
        Storage(self.0)
    }
}

impl Drop for Storage {
    fn drop(&mut self) {
        // Release pairs with the last owner's fence, so that every use comes before the free.
        if self.header().owners.fetch_sub(1, Ordering::Release) == 1 {
            fence(Ordering::Acquire);
            let layout = self.header().layout;
            // SAFETY: this was the last owner, and the memory was allocated with this layout.
            unsafe {
                self.0.drop_in_place();
                alloc::dealloc(self.0.as_ptr().cast(), layout);
            }
        }
    }
}
