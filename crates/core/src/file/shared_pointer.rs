//! The shared file pointer: a word of shared memory, or else of a file. Neither needs help from another rank, and nothing is
//! left of it after a crash.

use std::path::PathBuf;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU64};

use ferry_transport::Heap;

use super::agreement::Meeting;
use super::disk::Disk;
use super::pointer_file::PointerFile;
use crate::comm::Comm;
use crate::error;
use crate::error::Result;
use crate::sync::Mutex;

pub(super) struct SharedPointer {
    /// `None` if no place could be found that all ranks reach. Only those who use the pointer learn of that.
    home: Mutex<Option<Home>>,
    may_have_moved: AtomicBool,
}

enum Home {
    /// In the heap of rank 0, which has that heap here.
    Word(&'static AtomicU64, Option<&'static Heap>),
    File(PointerFile),
}

impl SharedPointer {
    pub async fn create(comm: &Comm, disk: &Disk, hosts: usize, start: usize) -> Result<Self> {
        let mut home = if hosts == 1 { Home::in_memory(comm, start).await? } else { None };
        if home.is_none() {
            let shared = [disk.directory().map(PathBuf::from), std::env::current_dir().ok(), std::env::home_dir()];
            for directory in (hosts == 1).then(|| Some(std::env::temp_dir())).into_iter().chain(shared) {
                home = PointerFile::meet(comm, directory.as_deref(), hosts, start).await?.map(Home::File);
                if home.is_some() {
                    break;
                }
            }
        }
        Ok(Self { may_have_moved: AtomicBool::new(start > 0 && home.is_some()), home: Mutex::new(home) })
    }

    /// Returns the old value.
    pub fn update(&self, change: impl Fn(usize) -> Result<usize>) -> Result<usize> {
        self.may_have_moved.store(true, Relaxed);
        let (home, homeless) = (self.home.lock(), "the shared file pointer needs a directory that all ranks can write");
        home.as_ref().ok_or_else(|| error!(UnsupportedOperation, "{homeless}"))?.update(change)
    }

    /// Sets it to zero, and returns the old value, which must exist if it `is_needed`.
    pub fn reset(&self, is_needed: bool) -> Result<usize> {
        if is_needed || self.home.lock().is_some() { self.update(|_| Ok(0)) } else { Ok(0) }
    }

    /// If this is false on all ranks, the pointer is zero.
    pub fn may_have_moved(&self) -> bool {
        self.may_have_moved.load(Relaxed)
    }

    pub fn note_reset(&self) {
        self.may_have_moved.store(false, Relaxed);
    }

    /// Only once no rank uses it any more. NFS takes the file from all hosts when rank 0's has closed it.
    pub fn close(&self) {
        if let Some(Home::Word(word, Some(heap))) = self.home.lock().take() {
            heap.free(word.as_ptr().addr());
        }
    }
}

impl Home {
    /// Gives all ranks the same word, or none of them any.
    async fn in_memory(comm: &Comm, start: usize) -> Result<Option<Self>> {
        let (process, heap, meeting) = (comm.process(), comm.runtime.progress.heap, Meeting::of(comm));
        let block = meeting.is_leader().then(|| heap.allocate(size_of::<u64>(), size_of::<u64>())).flatten();
        let place = meeting.led(|| Ok(block.and_then(|block| heap.place_of(block, 1)).unwrap_or(0))).await?;
        let leader = Some(comm.group().peer(0)).filter(|&leader| process.shares_segment(leader));
        let word = leader.and_then(|leader| heap.word(process.slot_of(leader)?, place));
        word.filter(|_| meeting.is_leader()).inspect(|word| word.store(start as u64, SeqCst));
        if meeting.any(Ok(word.is_none())).await? {
            block.and_then(|block| heap.free(block));
            return Ok(None);
        }
        Ok(word.map(|word| Self::Word(word, block.and(Some(heap)))))
    }

    fn update(&self, change: impl Fn(usize) -> Result<usize>) -> Result<usize> {
        let word = match self {
            Self::Word(word, _) => word,
            Self::File(file) => return file.update(change),
        };
        loop {
            let old = word.load(SeqCst);
            if word.compare_exchange(old, change(old as usize)? as u64, SeqCst, SeqCst).is_ok() {
                return Ok(old as usize);
            }
        }
    }
}
