//! Memory that several processes map.

use std::io;
use std::os::fd::{BorrowedFd, OwnedFd};
use std::ptr::NonNull;
use std::sync::atomic::AtomicU32;

use rustix::fs::{MemfdFlags, fstat, ftruncate, memfd_create};
use rustix::mm::{Advice, MapFlags, ProtFlags, madvise, mmap, munmap};

/// An empty file in memory, with no name to leave behind and no `/dev/shm` limit.
pub fn memory_file(label: &str) -> io::Result<OwnedFd> {
    Ok(memfd_create(label, MemfdFlags::CLOEXEC)?)
}

/// A shared, writable mapping. Pages read as zero, and take memory once touched.
pub struct Mapping {
    start: NonNull<u8>,
    len: usize,
}

// SAFETY: a mapping belongs to no thread, and only gives out raw pointers.
unsafe impl Send for Mapping {}
// SAFETY: as above.
unsafe impl Sync for Mapping {}

impl Mapping {
    /// Maps the first `len` bytes of the file, growing it to that size. All who map it must agree on `len`.
    pub fn new(file: BorrowedFd<'_>, len: usize) -> io::Result<Self> {
        if (fstat(file)?.st_size as u64) < len as u64 {
            ftruncate(file, len as u64)?;
        }
        let (access, flags) = (ProtFlags::READ | ProtFlags::WRITE, MapFlags::SHARED | MapFlags::NORESERVE);
        // SAFETY: the kernel picks a free address, so no existing memory is touched.
        let start = unsafe { mmap(std::ptr::null_mut(), len, access, flags, file, 0)? };
        // A core dump would fill in every untouched page. SAFETY: the range was just mapped, and stays as it is.
        unsafe { madvise(start, len, Advice::LinuxDontDump)? };
        Ok(Self { start: NonNull::new(start.cast()).ok_or(io::ErrorKind::OutOfMemory)?, len })
    }

    /// The first `count` words.
    pub(crate) fn words(&self, count: usize) -> &[AtomicU32] {
        assert!(count <= self.len / size_of::<AtomicU32>());
        // SAFETY: in the mapping and aligned; any bits are a valid atomic.
        unsafe { std::slice::from_raw_parts(self.start.as_ptr().cast(), count) }
    }

    pub fn start(&self) -> NonNull<u8> {
        self.start
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: this range came from `mmap`, and its users keep the `Mapping` alive.
        let _ = unsafe { munmap(self.start.as_ptr().cast(), self.len) };
    }
}
