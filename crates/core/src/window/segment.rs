//! Window memory in the job's memory file. Each rank hands out one sparse range of it, far beyond the rings, so
//! sharing a window takes only its offset.

use std::collections::BTreeMap;
use std::io;
use std::os::fd::{AsFd, BorrowedFd};

use ferry_engine::Peer;
use ferry_os::Mapping;

use crate::group::Group;
use crate::runtime;
use crate::sync::Mutex;

/// Every rank of a host has this much, and all of it fits a file offset.
const RANGE: u64 = 1 << 50;

/// The start and the end of each of this rank's reservations.
static RESERVED: Mutex<BTreeMap<u64, u64>> = Mutex::new(BTreeMap::new());

/// Whether all of the group are reached through the same file.
pub(super) fn is_shared_by(group: &Group) -> bool {
    group.peers().all(runtime::shares_segment)
}

fn file() -> BorrowedFd<'static> {
    runtime::process().job.segment.as_fd()
}

pub(super) fn map(offset: u64, len: usize) -> io::Result<Mapping> {
    Mapping::at(file(), offset, len)
}

/// A range that reads as zero at first. Dropping it frees its pages in every process.
pub(super) struct Reservation {
    pub offset: u64,
    len: usize,
}

impl Reservation {
    /// `len` is a multiple of the page size.
    pub fn new(len: usize) -> Option<Self> {
        let slot = runtime::slot_of(Peer(runtime::process().job.rank as u32))?;
        let (mut reserved, first) = (RESERVED.lock(), (slot as u64 + 1) * RANGE);
        let gap_starts = [first].into_iter().chain(reserved.values().copied());
        let gap_ends = reserved.keys().copied().chain([first + RANGE]);
        // The last gap nearly always fits, which spares a walk past every window.
        let last_gap = (reserved.values().next_back().map_or(first, |&end| end), first + RANGE);
        let (offset, _) =
            [last_gap].into_iter().chain(gap_starts.zip(gap_ends)).find(|(start, end)| end - start >= len as u64)?;
        reserved.insert(offset, offset + len as u64);
        Some(Self { offset, len })
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        // A range that could not be cleared is never handed out again.
        if ferry_os::discard(file(), self.offset, self.len).is_ok() {
            RESERVED.lock().remove(&self.offset);
        }
    }
}
