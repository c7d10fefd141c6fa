//! Memory that several processes map.
//!
//! Pages leave a mapping only through the C library's `munmap` and `madvise`. libfabric and UCX patch those two to keep
//! their caches of registrations true, and would miss a plain system call.

use std::ffi::c_void;
use std::io;
use std::ops::Range;
use std::os::fd::{BorrowedFd, OwnedFd};
use std::ptr::NonNull;
use std::sync::LazyLock;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicU64};

use rustix::fs::{FallocateFlags, MemfdFlags, fallocate, fstat, memfd_create};
use rustix::mm::{Advice, MapFlags, ProtFlags, madvise, mmap, mmap_anonymous};
use rustix::process::{Resource, getrlimit};

use crate::size_limit::SizeLimit;

/// An empty file in memory, with no name to leave behind and no `/dev/shm` limit.
pub fn memory_file(label: &str) -> io::Result<OwnedFd> {
    crate::reserve_standard_descriptors();
    Ok(memfd_create(label, MemfdFlags::CLOEXEC)?)
}

/// Whether all these addresses lie in mappings.
pub fn is_mapped(addresses: std::ops::Range<usize>) -> bool {
    let start = addresses.start & !(page_size() - 1);
    // SAFETY: with this flag the kernel only looks the range up.
    unsafe {
        rustix::mm::msync(start as *mut c_void, addresses.end.saturating_sub(start), rustix::mm::MsyncFlags::ASYNC)
    }
    .is_ok()
}

/// Whether the program may read all these addresses, whose pages then exist. Before Linux 5.14, whether they are mapped.
pub fn is_readable(addresses: std::ops::Range<usize>) -> bool {
    let start = addresses.start & !(page_size() - 1);
    // SAFETY: it does no more than reading would, and fails where that would fault.
    let read = |len| unsafe { rustix::mm::madvise(start as *mut c_void, len, rustix::mm::Advice::LinuxPopulateRead) };
    read(addresses.end.saturating_sub(start)).is_ok() || read(0).is_err() && is_mapped(addresses)
}

/// Frees the pages of a range of a memory file, which then reads as zero. For a range that is mapped no more.
pub fn discard(file: BorrowedFd<'_>, offset: u64, len: usize) -> io::Result<()> {
    Ok(fallocate(file, FallocateFlags::PUNCH_HOLE | FallocateFlags::KEEP_SIZE, offset, len as u64)?)
}

pub fn page_size() -> usize {
    rustix::param::page_size()
}

/// The bytes of memory and swap on this host.
pub fn host_memory() -> usize {
    static BYTES: LazyLock<usize> = LazyLock::new(|| {
        let info = rustix::system::sysinfo();
        (info.totalram + info.totalswap) as usize * info.mem_unit as usize
    });
    *BYTES
}

/// Whether a mapping counts against a limit even if it is never touched.
pub fn limits_mappings() -> bool {
    [Resource::As, Resource::Fsize].into_iter().any(|resource| getrlimit(resource).current.is_some())
}

/// Unlike `ftruncate`, this never shrinks a file that another process has grown meanwhile.
pub fn grow(file: BorrowedFd<'_>, size: u64) -> io::Result<()> {
    if fstat(file)?.st_size as u64 >= size {
        return Ok(());
    }
    SizeLimit::current().admit(size)?;
    Ok(fallocate(file, FallocateFlags::empty(), size - 1, 1)?)
}

/// How other processes of the user find memory that lies in no file.
#[derive(Clone, Copy)]
pub struct MemoryKey {
    pub id: i32,
    /// Random, and also stored behind the memory.
    pub stamp: u64,
}

/// A writable mapping. Pages read as zero, and take memory once touched.
pub struct Mapping {
    start: NonNull<u8>,
    len: usize,
}

// SAFETY: a mapping belongs to no thread, and only gives out raw pointers.
unsafe impl Send for Mapping {}
// SAFETY: as above.
unsafe impl Sync for Mapping {}

impl Mapping {
    /// Maps the first `len` bytes of the file, growing it to hold them.
    pub fn new(file: BorrowedFd<'_>, len: usize) -> io::Result<Self> {
        Self::at(file, 0, len)
    }

    /// Maps `len` bytes from `offset`, a multiple of the page size, growing the file to hold them.
    pub fn at(file: BorrowedFd<'_>, offset: u64, len: usize) -> io::Result<Self> {
        grow(file, offset.saturating_add(len as u64))?;
        let (access, flags) = (ProtFlags::READ | ProtFlags::WRITE, MapFlags::SHARED | MapFlags::NORESERVE);
        // SAFETY: the kernel picks a free address, so no existing memory is touched.
        let start = unsafe { mmap(std::ptr::null_mut(), len, access, flags, file, offset)? };
        // SAFETY: the range was just mapped.
        unsafe { Self::adopt(start, len) }
    }

    /// Maps `len` new bytes, a multiple of the page size, of System V memory. Alone among the kinds that processes can
    /// share, it is not subject to `ulimit -f`. It is freed with its last mapping.
    pub fn without_file(len: usize) -> io::Result<(Self, MemoryKey)> {
        let (stamp, flags) = (crate::random_bits()? as u64, libc::IPC_CREAT | libc::SHM_NORESERVE | 0o600);
        // SAFETY: it takes no pointer.
        let id = unsafe { libc::shmget(libc::IPC_PRIVATE, len + page_size(), flags) };
        if id < 0 {
            return Err(io::Error::last_os_error());
        }
        let mapping = Self::attach(id);
        // SAFETY: this command takes no buffer. Linux lets others attach for as long as anyone is attached.
        unsafe { libc::shmctl(id, libc::IPC_RMID, std::ptr::null_mut()) };
        let mapping = mapping?;
        mapping.long_words()[len / size_of::<u64>()].store(stamp, Relaxed);
        Ok((mapping, MemoryKey { id, stamp }))
    }

    /// Maps what another process made by [`Mapping::without_file`].
    pub fn by_key(MemoryKey { id, stamp }: MemoryKey, len: usize) -> io::Result<Self> {
        // In another IPC namespace, the same id is some other memory.
        let is_stamped = |mapping: &Self| {
            mapping.long_words().get(len / size_of::<u64>()).is_some_and(|word| word.load(Relaxed) == stamp)
        };
        let apart = || io::Error::other("under ulimit -f, the ranks need to share an IPC namespace");
        match Self::attach(id) {
            Err(cause) if cause.kind() != io::ErrorKind::InvalidInput => Err(cause),
            attached => attached.ok().filter(is_stamped).ok_or_else(apart),
        }
    }

    fn attach(id: i32) -> io::Result<Self> {
        // SAFETY: the kernel picks a free address, and fills in the facts of the memory that it has mapped there.
        unsafe {
            let (start, mut facts) = (libc::shmat(id, std::ptr::null(), 0), std::mem::zeroed());
            if start as isize == -1 || libc::shmctl(id, libc::IPC_STAT, &raw mut facts) != 0 {
                return Err(io::Error::last_os_error());
            }
            Self::adopt(start, facts.shm_segsz)
        }
    }

    /// # Safety
    /// The range is a writable mapping that nothing else owns.
    unsafe fn adopt(start: *mut c_void, len: usize) -> io::Result<Self> {
        let mapping = Self { start: NonNull::new(start.cast()).ok_or(io::ErrorKind::OutOfMemory)?, len };
        // A core dump would fill in every untouched page. SAFETY: the range is mapped, and stays as it is.
        unsafe { madvise(start, len, Advice::LinuxDontDump)? };
        Ok(mapping)
    }

    /// Maps `len` bytes that no other process sees.
    pub fn private(len: usize) -> io::Result<Self> {
        let (access, flags) = (ProtFlags::READ | ProtFlags::WRITE, MapFlags::PRIVATE | MapFlags::NORESERVE);
        // SAFETY: the kernel picks a free address, and nothing else owns what it maps there.
        unsafe { Self::adopt(mmap_anonymous(std::ptr::null_mut(), len, access, flags)?, len) }
    }

    /// Frees the whole pages in this range of a file's mapping. They then read as zero.
    pub fn discard(&self, range: Range<usize>) {
        let page = page_size();
        self.advise(range.start.next_multiple_of(page)..range.end / page * page, libc::MADV_REMOVE);
    }

    /// Lets go of the pages that this range of a file's mapping touches. The file keeps them.
    pub fn let_go(&self, range: Range<usize>) {
        self.advise(range.start / page_size() * page_size()..range.end, libc::MADV_DONTNEED);
    }

    fn advise(&self, range: Range<usize>, advice: libc::c_int) {
        if !range.is_empty() && range.end <= self.len {
            // SAFETY: the range stays mapped, and only raw pointers and atomics refer to it.
            unsafe { libc::madvise(self.start.as_ptr().add(range.start).cast(), range.len(), advice) };
        }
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

    pub fn size(&self) -> usize {
        self.len
    }

    #[inline(always)]
    pub fn long_words(&self) -> &[AtomicU64] {
        // SAFETY: the mapping is aligned and lives as long as the slice; any bits are a valid atomic.
        unsafe { std::slice::from_raw_parts(self.start.as_ptr().cast(), self.len / size_of::<AtomicU64>()) }
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: this range is mapped, and its users keep the `Mapping` alive.
        unsafe { libc::munmap(self.start.as_ptr().cast(), self.len) };
    }
}
