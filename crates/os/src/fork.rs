//! Shared mappings that a forked child must see as it sees private memory: as a copy, taken at the fork.

use std::cell::RefCell;
use std::io;
use std::os::fd::BorrowedFd;
use std::sync::{Arc, Mutex, Once, PoisonError};

use rustix::fs::{SeekFrom, seek};
use rustix::mm::{Advice, MremapFlags, madvise, mremap_fixed};

use crate::Mapping;

struct Original {
    mapping: Arc<Mapping>,
    file: BorrowedFd<'static>,
    offset: u64,
    /// In its children, the memory is private already.
    owner: u32,
}

static ORIGINALS: Mutex<Vec<Original>> = Mutex::new(Vec::new());

thread_local! {
    /// While this thread forks: each mapping, and its copy.
    static COPIES: RefCell<Vec<(Arc<Mapping>, Mapping)>> = const { RefCell::new(Vec::new()) };
}

/// For a mapping of the file from `offset`, which then stays for ever. A child that is made without `fork`, or for whose
/// copy there is no room, has nothing at these addresses.
pub fn copy_on_fork(mapping: Arc<Mapping>, file: BorrowedFd<'static>, offset: u64) -> io::Result<()> {
    static HANDLERS: Once = Once::new();
    // SAFETY: the library is never unloaded, and the advice changes nothing in this process.
    unsafe {
        HANDLERS.call_once(|| _ = libc::pthread_atfork(Some(take_copies), Some(drop_copies), Some(adopt_copies)));
        madvise(mapping.start().as_ptr().cast(), mapping.size(), Advice::LinuxDontFork)?;
    }
    ORIGINALS.lock().unwrap_or_else(PoisonError::into_inner).push(Original {
        mapping,
        file,
        offset,
        owner: std::process::id(),
    });
    Ok(())
}

impl Original {
    /// Only the pages that exist are read, since reading the others would make them.
    fn copy(&self) -> Option<(Arc<Mapping>, Mapping)> {
        let (copy, mut at) = (Mapping::private(self.mapping.size()).ok()?, 0);
        let find = |what| seek(self.file, what).map_or(copy.size(), |it| copy.size().min((it - self.offset) as usize));
        while at < copy.size() {
            let start = find(SeekFrom::Data(self.offset + at as u64));
            at = find(SeekFrom::Hole(self.offset + start as u64));
            // SAFETY: the range lies in both mappings.
            unsafe { self.mapping.start().add(start).copy_to_nonoverlapping(copy.start().add(start), at - start) };
        }
        Some((self.mapping.clone(), copy))
    }
}

extern "C" fn take_copies() {
    let originals = ORIGINALS.lock().unwrap_or_else(PoisonError::into_inner);
    let copies = originals.iter().filter(|it| it.owner == std::process::id()).filter_map(Original::copy);
    _ = COPIES.try_with(|kept| kept.replace(copies.collect()));
}

extern "C" fn drop_copies() {
    _ = COPIES.try_with(RefCell::take);
}

extern "C" fn adopt_copies() {
    for (original, copy) in COPIES.try_with(RefCell::take).into_iter().flatten() {
        let (from, to, len) = (copy.start().as_ptr().cast(), original.start().as_ptr().cast(), copy.size());
        // SAFETY: nothing else refers to the copy, and the original's addresses are empty in the child.
        if unsafe { mremap_fixed(from, len, len, MremapFlags::MAYMOVE, to) }.is_ok() {
            std::mem::forget(copy);
        }
    }
}
