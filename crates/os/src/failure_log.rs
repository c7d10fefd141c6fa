//! The start of a job's shared memory, where the launcher tells the ranks which of them have died.
//!
//! It is a list of words: whether the job survives deaths, how many there were, and the ranks in that order. One
//! mailbox for each rank on this host follows it. A mailbox starts with the word that the rank sleeps on, whose low bit is its own.

use std::io;
use std::os::fd::BorrowedFd;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};

use crate::{Mapping, futex};

pub const MAILBOX_BYTES: usize = 640;
const MAILBOX_ALIGNMENT: usize = 128;
const WORD: usize = size_of::<AtomicU32>();
const TOLERANT: usize = 0;
const COUNT: usize = 1;
const FIRST_RANK: usize = 2;

pub const fn mailbox_offset(rank: usize, job_size: usize) -> usize {
    ((FIRST_RANK + job_size) * WORD).next_multiple_of(MAILBOX_ALIGNMENT) + rank * MAILBOX_BYTES
}

#[derive(Clone, Copy)]
pub struct FailureLog {
    /// Up to the end of the mailboxes.
    words: &'static [AtomicU32],
    /// On this host.
    ranks: usize,
    job_size: usize,
}

impl FailureLog {
    /// For the launcher, before any rank starts: makes the job one that survives deaths.
    pub fn open(segment: BorrowedFd<'_>, ranks: usize, job_size: usize) -> io::Result<Self> {
        let mapping = Box::leak(Box::new(Mapping::new(segment, mailbox_offset(ranks, job_size))?));
        let failure_log = Self::view(mapping, ranks, job_size);
        failure_log.words[TOLERANT].store(1, Relaxed);
        Ok(failure_log)
    }

    /// For a rank. `None` if a death ends the job.
    pub fn of(segment: &'static Mapping, ranks: usize, job_size: usize) -> Option<Self> {
        Some(Self::view(segment, ranks, job_size)).filter(|failure_log| failure_log.words[TOLERANT].load(Relaxed) != 0)
    }

    fn view(segment: &'static Mapping, ranks: usize, job_size: usize) -> Self {
        Self { words: segment.words(mailbox_offset(ranks, job_size) / WORD), ranks, job_size }
    }

    /// For the launcher, once for each rank that has died.
    pub fn publish(self, dead: usize) {
        let count = self.words[COUNT].load(Relaxed);
        self.words[FIRST_RANK + count as usize % self.job_size].store(dead as u32, Relaxed);
        self.words[COUNT].store(count.wrapping_add(1), Release); // Partner: `nth`.
        for rank in 0..self.ranks {
            let epoch = &self.words[mailbox_offset(rank, self.job_size) / WORD];
            // Partner: the fence with which a rank prepares to sleep. It sees the count, or this changes its epoch.
            epoch.fetch_add(2, SeqCst);
            futex::wake_all(epoch);
        }
    }

    /// The rank that died after `nth` others had.
    #[inline]
    pub fn nth(self, nth: usize) -> Option<usize> {
        (nth < self.words[COUNT].load(Acquire) as usize).then(|| self.words[FIRST_RANK + nth].load(Relaxed) as usize)
    }
}
