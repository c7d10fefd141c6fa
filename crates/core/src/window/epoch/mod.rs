//! Which epochs are open, and completing the operations in them.

mod active;
mod passive;

use std::sync::atomic::Ordering::{Acquire, Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU8, fence};

use ferry_engine::Peer;
use rustc_hash::FxHashMap;

use super::Window;
use super::messages::{Messages, Reach};
use crate::error::{Error, Result};
use crate::progress::Transfer;
use crate::sync::Mutex;
use crate::{ensure, error};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LockType {
    Exclusive,
    Shared,
}

/// The epochs that are open in this process. Calls that move data read only the flags.
#[derive(Default)]
pub(super) struct Epochs {
    /// Between `MPI_Win_lock_all` and `MPI_Win_unlock_all`.
    all_locked: AtomicBool,
    /// The last fence did not promise that nothing follows it.
    fenced: AtomicBool,
    /// Data has moved since, so only a fence can end the epoch.
    fence_used: AtomicBool,
    /// Operations from before the last fence may still be on their way.
    is_unsettled: AtomicBool,
    /// Counts calls that programs poll with, wrapping around.
    polls: AtomicU8,
    open: Mutex<Open>,
}

#[derive(Default)]
struct Open {
    /// The lock on each rank that `MPI_Win_lock` opened; `None` under `MPI_MODE_NOCHECK`, where none is taken.
    locks: FxHashMap<usize, Option<LockType>>,
    /// Whether `MPI_Win_lock_all` took locks.
    holds_all: bool,
    /// The targets of `MPI_Win_start`.
    started: Option<Vec<usize>>,
    /// After `MPI_Win_post`, a receive for each origin that has yet to complete.
    posted: Option<Vec<Transfer>>,
    /// The rank of each member, once a group has needed it.
    ranks: FxHashMap<Peer, usize>,
}

const CALLS_PER_POLL: u8 = 64;
/// The same where the awaited change to the window may come in a message.
const CALLS_PER_SERVING: u8 = 8;

const LOCKED: u8 = 1;
const STARTED: u8 = 2;

impl Window {
    #[inline(always)]
    pub(super) fn check_access(&self, rank: usize) -> Result<()> {
        if self.admits_access(rank) { Ok(()) } else { Err(no_epoch(rank)) }
    }

    #[inline(always)]
    pub(super) fn admits_access(&self, rank: usize) -> bool {
        let Epochs { all_locked, fenced, fence_used, .. } = &self.epochs;
        if all_locked.load(Relaxed) || self.members[rank].access.load(Relaxed) != 0 {
            return true;
        }
        if !fenced.load(Relaxed) {
            return false;
        }
        fence_used.store(true, Relaxed);
        true
    }

    /// Fails if an access epoch is open, other than a fence's or, with `but_locks`, those of `MPI_Win_lock`.
    fn check_no_access(&self, open: &Open, but_locks: bool) -> Result<()> {
        ensure!(!self.epochs.all_locked.load(Relaxed), RmaSync, "the epoch of MPI_Win_lock_all is still open");
        ensure!(open.started.is_none(), RmaSync, "the epoch of MPI_Win_start is still open");
        match open.locks.keys().next().filter(|_| !but_locks) {
            Some(rank) => Err(error!(RmaSync, "rank {rank} is still locked")),
            None => Ok(()),
        }
    }

    fn check_no_fence(&self) -> Result<()> {
        ensure!(!self.epochs.fence_used.load(Relaxed), RmaSync, "the operations since the last fence need another");
        Ok(())
    }

    fn check_only_fence(&self) -> Result<()> {
        let open = self.epochs.open.lock();
        ensure!(open.posted.is_none(), RmaSync, "the epoch of MPI_Win_post is still open");
        self.check_no_access(&open, false)
    }

    /// Fails if any epoch is open.
    pub(super) fn check_idle(&self) -> Result<()> {
        self.check_only_fence().and_then(|()| self.check_no_fence())
    }

    /// Whether the epoch on this rank is a passive one, in which its program may not be calling MPI.
    #[inline(always)]
    pub(super) fn is_passive(&self, rank: usize) -> bool {
        self.epochs.all_locked.load(Relaxed) || self.members[rank].access.load(Relaxed) == LOCKED
    }

    /// Waits for what a fence has left on its way, which the kernel or an adapter could overtake.
    pub(super) fn settle(&self) -> Result<()> {
        if self.epochs.is_unsettled.load(Relaxed) {
            self.complete_operations(None, Reach::Target)?;
            self.epochs.is_unsettled.store(false, Relaxed);
        }
        Ok(())
    }

    /// `MPI_Win_sync`.
    pub fn sync(&self) {
        self.count_poll(if self.messages.is_some() { CALLS_PER_SERVING } else { CALLS_PER_POLL });
        fence(SeqCst);
    }

    /// Completes the operations on one rank, or on all.
    #[inline(always)]
    pub(super) fn complete_operations(&self, rank: Option<usize>, reach: Reach) -> Result<()> {
        match reach {
            // Direct stores are visible to all before any later load. Partner: any other flush.
            Reach::Target => fence(SeqCst),
            // A get is complete here too, so nothing later may overtake its loads. Partner: likewise.
            Reach::Origin => fence(Acquire),
        }
        self.count_poll(CALLS_PER_POLL);
        match &self.messages {
            Some(messages)
                if rank.is_none_or(|rank| self.members[rank].memory.is_none()) || self.has_adapter_atomics() =>
            {
                self.complete_unmapped(messages, rank, reach)
            }
            _ => Ok(()),
        }
    }

    #[inline(never)]
    fn complete_unmapped(&self, messages: &Messages, rank: Option<usize>, reach: Reach) -> Result<()> {
        self.short_copies.store(0, Relaxed);
        let completed = rank.map_or_else(|| messages.complete_all(reach), |rank| messages.complete(rank, reach));
        self.remotes.iter().for_each(|remotes| remotes.complete(&self.comm, rank));
        completed
    }

    /// A program that polls window memory must let messages move, and on a crowded host let other ranks run.
    #[inline(always)]
    fn count_poll(&self, interval: u8) {
        let polls = self.epochs.polls.load(Relaxed).wrapping_add(1);
        self.epochs.polls.store(polls, Relaxed);
        if polls.is_multiple_of(interval) {
            self.comm.endpoint().advance_politely();
        }
    }
}

#[cold]
#[inline(never)]
fn no_epoch(rank: usize) -> Error {
    error!(RmaSync, "target_rank is {rank}: no fence, lock or MPI_Win_start has opened an epoch on it")
}
