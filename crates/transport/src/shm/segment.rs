//! Where things lie in the job's shared memory: the failure log, all mailboxes, directories and pools, rings by receiver.
//!
//! Each further channel has a segment of its own, which is mapped when it is first used.

use std::io;
use std::os::fd::BorrowedFd;
use std::ptr::NonNull;

use ferry_os::Mapping;
use ferry_os::failure_log::{FailureLog, mailbox_offset};

use super::block::POOL_BYTES;
use super::board::{Directory, END_OFFSET};
use super::mailbox::Mailbox;
use super::ring::{Cell, Control, Ring};

const PAGE: usize = 4096;
/// Whole pages, so that each lies on its rank's NUMA node.
const DIRECTORY_BYTES: usize = size_of::<Directory>().next_multiple_of(PAGE);
/// Between channels in the file. All lie below the boards and the windows.
const CHANNEL_DISTANCE: u64 = 1 << 43;

/// A leak checker in the program would report a mapping that nothing points to.
static KEPT: std::sync::Mutex<Vec<&'static Mapping>> = std::sync::Mutex::new(Vec::new());

/// Mapped for the life of the process, since peers may look at it at any time.
#[derive(Clone, Copy)]
pub struct Segment {
    mapping: &'static Mapping,
    ranks: usize,
    job_size: usize,
}

impl Segment {
    pub fn map(file: BorrowedFd<'_>, channel: usize, ranks: usize, job_size: usize) -> io::Result<Self> {
        let len = rings_offset(ranks, job_size) + ranks * ranks * ring_bytes(ranks);
        let mapping = &*Box::leak(Box::new(Mapping::at(file, channel as u64 * CHANNEL_DISTANCE, len)?));
        KEPT.lock().unwrap_or_else(std::sync::PoisonError::into_inner).push(mapping);
        Ok(Self { mapping, ranks, job_size })
    }

    /// Grows the file past so many channels, so that a rank with a limit on file size need not.
    pub fn make_room(file: BorrowedFd<'_>, channels: usize) -> io::Result<()> {
        Mapping::at(file, channels as u64 * CHANNEL_DISTANCE, PAGE).map(drop)
    }

    /// The same for the memory of boards.
    pub fn make_room_for_boards(file: BorrowedFd<'_>) -> io::Result<()> {
        ferry_os::grow(file, END_OFFSET)
    }

    pub fn failure_log(&self) -> Option<FailureLog> {
        FailureLog::of(self.mapping, self.ranks, self.job_size)
    }

    pub fn mailbox(&self, rank: usize) -> &'static Mailbox {
        assert!(rank < self.ranks);
        // SAFETY: in the mapping and aligned; a mailbox is atomics, valid when zero.
        unsafe { self.mapping.start().add(mailbox_offset(rank, self.job_size)).cast::<Mailbox>().as_ref() }
    }

    pub fn directory(&self, rank: usize) -> &'static Directory {
        assert!(rank < self.ranks);
        let offset = directories_offset(self.ranks, self.job_size) + rank * DIRECTORY_BYTES;
        // SAFETY: in the mapping and aligned; a directory is atomics, valid when zero.
        unsafe { self.mapping.start().add(offset).cast::<Directory>().as_ref() }
    }

    /// The start of `POOL_BYTES` bytes.
    pub fn pool(&self, rank: usize) -> NonNull<u8> {
        assert!(rank < self.ranks);
        // SAFETY: in the mapping.
        unsafe { self.mapping.start().add(pools_offset(self.ranks, self.job_size) + rank * POOL_BYTES) }
    }

    pub fn ring(&self, from: usize, to: usize) -> Ring {
        assert!(from < self.ranks && to < self.ranks);
        let offset = rings_offset(self.ranks, self.job_size) + (to * self.ranks + from) * ring_bytes(self.ranks);
        // SAFETY: in the mapping and aligned; both types are valid when zero, and are only changed through cells.
        unsafe {
            let control = self.mapping.start().add(offset).cast::<Control>();
            let cells = std::slice::from_raw_parts(control.add(1).cast::<Cell>().as_ptr(), ring_cells(self.ranks));
            Ring::new(control.as_ref(), cells)
        }
    }
}

/// Rings take memory with the square of the ranks once all have talked, so larger jobs get shorter ones.
fn ring_cells(ranks: usize) -> usize {
    match ranks {
        0..=16 => 256,
        17..=64 => 64,
        _ => 16,
    }
}

fn ring_bytes(ranks: usize) -> usize {
    size_of::<Control>() + ring_cells(ranks) * size_of::<Cell>()
}

fn directories_offset(ranks: usize, job_size: usize) -> usize {
    mailbox_offset(ranks, job_size).next_multiple_of(PAGE)
}

fn pools_offset(ranks: usize, job_size: usize) -> usize {
    directories_offset(ranks, job_size) + ranks * DIRECTORY_BYTES
}

fn rings_offset(ranks: usize, job_size: usize) -> usize {
    pools_offset(ranks, job_size) + ranks * POOL_BYTES
}
