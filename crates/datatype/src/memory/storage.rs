//! The memory of a buffer that owns it, of which every byte is initialised, or what a buffer on a device owns.

use std::alloc::{self, Layout};
use std::ptr::NonNull;

use ferry_device::Scratch;
use ferry_os::Shelves;

use crate::device::Pipeline;
use crate::{Result, TypeError};

/// The strictest alignment of a predefined type.
pub(super) const ALIGNMENT: usize = 16;
/// The length of the block lies before the bytes.
const HEADER: usize = ALIGNMENT;
/// Up to here, `malloc` and a fill are quicker than `calloc`.
const FILLED: usize = 1024;

/// Blocks that were zeroed once, so that reusing one needs no fill.
static USED: Shelves = Shelves::empty();

/// A block of host memory, or a boxed [`Resident`]. It is one word, since every message's buffer has room for it.
pub(super) struct Storage(NonNull<u8>);

#[derive(Default)]
#[repr(C)]
pub(super) struct Resident {
    /// Zero, where a block has its length.
    mark: usize,
    /// It is dropped first, and waits for its copies.
    pub pipeline: Option<Pipeline>,
    memory: Option<Scratch>,
}

fn layout(size: usize) -> Result<Layout> {
    Layout::from_size_align(size, ALIGNMENT).map_err(|_| TypeError::OutOfMemory)
}

impl Storage {
    pub fn zeroed(len: usize) -> Result<Self> {
        let block = layout(len.saturating_add(HEADER))?;
        // SAFETY: the header makes the size nonzero.
        let memory = unsafe { if len <= FILLED { alloc::alloc(block) } else { alloc::alloc_zeroed(block) } };
        // The compiler would join the two calls into `calloc`.
        let memory = NonNull::new(std::hint::black_box(memory)).ok_or(TypeError::OutOfMemory)?;
        // SAFETY: both writes lie within the block, which is aligned for the header.
        unsafe {
            memory.write_bytes(0, if len <= FILLED { block.size() } else { 0 });
            memory.cast().write(block.size());
        }
        Ok(Self(memory))
    }

    /// With any contents.
    pub fn reused(len: usize) -> Result<Self> {
        let Some(size) = Shelves::size_for(len) else { return Self::zeroed(len) };
        USED.take(size).map_or_else(|| Self::zeroed(size), |memory| Ok(Self(memory)))
    }

    pub fn on_device(memory: Option<Scratch>) -> Self {
        Self(NonNull::from(Box::leak(Box::new(Resident { memory, ..Resident::default() }))).cast())
    }

    pub fn resident(&mut self) -> Option<&mut Resident> {
        // SAFETY: the first word tells what it is, and this is its only owner.
        unsafe { (self.0.cast::<usize>().read() == 0).then(|| self.0.cast().as_mut()) }
    }

    /// Of a block.
    pub fn start(&self) -> *mut u8 {
        self.0.as_ptr().wrapping_add(HEADER)
    }
}

impl Drop for Storage {
    fn drop(&mut self) {
        if let Some(resident) = self.resident() {
            // SAFETY: it was boxed.
            return ferry_os::out_of_line(|| drop(unsafe { Box::from_raw(resident) }));
        }
        // SAFETY: the block starts with its size.
        let size: usize = unsafe { self.0.cast().read() };
        let len = size - HEADER;
        if Shelves::size_for(len) != Some(len) || !USED.keep(len, self.0) {
            // SAFETY: it was allocated with this layout.
            unsafe { alloc::dealloc(self.0.as_ptr(), Layout::from_size_align_unchecked(size, ALIGNMENT)) }
        }
    }
}
