//! Window memory in the job's memory file. Each rank hands out one sparse range of it, far beyond the rings, so
//! sharing a window takes only its offset. `ulimit -f` forbids such a file, and then each window has memory of its own.

use std::io;
use std::os::fd::AsFd;

use ferry_os::{Mapping, MemoryKey};
use ferry_transport::FILE_RANGE;

use crate::runtime::Runtime;

/// Where a window's memory is: an offset in the file and zero, or else a key, whose id is counted from one.
pub(super) type Address = [usize; 2];

/// For one member, which shares the address. `len` is a multiple of the page size.
pub(super) fn allocate(
    runtime: &'static Runtime,
    len: usize,
    is_shared: bool,
) -> io::Result<(Mapping, Address, Option<Reservation>)> {
    let limit = ferry_os::host_memory();
    if len > limit {
        return Err(io::Error::other(format!("that is more than this host's {limit} bytes of memory")));
    }
    if !is_shared {
        return Ok((Mapping::private(len)?, [0; 2], None));
    }
    let used_up = || io::Error::other("the job's windows have used up their address range");
    let range = Reservation::new(runtime, len).ok_or_else(used_up)?;
    match Mapping::at(runtime.process.job.segment.as_fd(), range.offset, len) {
        Err(cause) if cause.kind() == io::ErrorKind::FileTooLarge => {
            let (mapping, MemoryKey { id, stamp }) = Mapping::without_file(len)?;
            Ok((mapping, [stamp as usize, id as usize + 1], None))
        }
        mapped => Ok((mapped?, [range.offset as usize, 0], Some(range))),
    }
}

/// For the other members.
pub(super) fn map(runtime: &Runtime, address: Address, len: usize) -> io::Result<Mapping> {
    match address {
        [offset, 0] => Mapping::at(runtime.process.job.segment.as_fd(), offset as u64, len),
        [stamp, id] => Mapping::by_key(MemoryKey { id: (id - 1) as i32, stamp: stamp as u64 }, len),
    }
}

/// A range that reads as zero at first. Dropping it frees its pages in every process.
pub(super) struct Reservation {
    runtime: &'static Runtime,
    offset: u64,
    len: usize,
}

impl Reservation {
    fn new(runtime: &'static Runtime, len: usize) -> Option<Self> {
        let slot = runtime.process.slot_of(runtime.process.me())?;
        let (mut reserved, first) = (runtime.window_ranges.lock(), (2 * slot as u64 + 2) * FILE_RANGE);
        let gap_starts = [first].into_iter().chain(reserved.values().copied());
        let gap_ends = reserved.keys().copied().chain([first + FILE_RANGE]);
        // The last gap nearly always fits, which spares a walk past every window.
        let last_gap = (reserved.values().next_back().map_or(first, |&end| end), first + FILE_RANGE);
        let (offset, _) =
            [last_gap].into_iter().chain(gap_starts.zip(gap_ends)).find(|(start, end)| end - start >= len as u64)?;
        reserved.insert(offset, offset + len as u64);
        Some(Self { runtime, offset, len })
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        // A range that could not be cleared is never handed out again.
        if ferry_os::discard(self.runtime.process.job.segment.as_fd(), self.offset, self.len).is_ok() {
            self.runtime.window_ranges.lock().remove(&self.offset);
        }
    }
}
