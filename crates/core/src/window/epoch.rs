//! Synchronisation: fences, post-start-complete-wait, locks and flushes.

use std::pin::Pin;
use std::sync::atomic::Ordering::{Acquire, Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU8, fence};
use std::task::{Context, Poll, Waker};

use ferry_datatype::Buffer;
use ferry_engine::{Outcome, Peer};
use rustc_hash::FxHashMap;

use super::messages::{Messages, Reach};
use super::{COMPLETED, FENCED, Flavor, POSTED, Window};
use crate::error::{Error, Result};
use crate::group::Group;
use crate::progress::Transfer;
use crate::status::{Completion, Rank};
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

    pub fn fence(&self, nothing_follows: bool) -> Result<()> {
        self.check_only_fence()?;
        // A message to the only other member follows the operations, and so stands in for their flush.
        let is_pair = self.members.len() == 2 && self.messages.is_some() && self.reach_before_signal() == Reach::Origin;
        let completed = self.complete_operations(None, if is_pair { Reach::Origin } else { Reach::Target });
        if is_pair {
            self.epochs.is_unsettled.store(true, Relaxed);
            let other = 1 - self.comm.rank();
            self.signal(other, FENCED);
            Completion::from(self.await_signal(other, FENCED).wait()).into_result()?;
        } else {
            self.barrier()?;
        }
        fence(SeqCst);
        self.epochs.fenced.store(!nothing_follows, Relaxed);
        self.epochs.fence_used.store(false, Relaxed);
        completed
    }

    pub fn post(&self, origins: &Group) -> Result<()> {
        let mut open = self.epochs.open.lock();
        ensure!(open.posted.is_none(), RmaSync, "the epoch of an earlier MPI_Win_post is still open");
        self.check_no_fence()?;
        let origins = self.ranks_of(origins, &mut open)?;
        open.posted = Some(origins.iter().map(|&origin| self.await_signal(origin, COMPLETED)).collect());
        origins.iter().for_each(|&origin| self.signal(origin, POSTED));
        Ok(())
    }

    /// Waits until every target has posted.
    pub fn start(&self, targets: &Group) -> Result<()> {
        let mut open = self.epochs.open.lock();
        self.check_no_access(&open, false).and_then(|()| self.check_no_fence())?;
        let targets = self.ranks_of(targets, &mut open)?;
        open.started = Some(targets.clone());
        drop(open);
        self.epochs.fenced.store(false, Relaxed);
        for target in targets {
            Completion::from(self.await_signal(target, POSTED).wait()).into_result()?;
            self.members[target].access.store(STARTED, Relaxed);
        }
        Ok(())
    }

    pub fn complete(&self) -> Result<()> {
        let started = self.epochs.open.lock().started.take();
        let targets = started.ok_or_else(|| error!(RmaSync, "MPI_Win_start has opened no epoch"))?;
        let completed = self.complete_operations(None, self.reach_before_signal());
        for target in targets {
            self.members[target].access.store(0, Relaxed);
            self.signal(target, COMPLETED);
        }
        completed
    }

    /// A signal arrives after the operations before it. Only a dynamic window's target may have objections to them.
    fn reach_before_signal(&self) -> Reach {
        if self.flavor == Flavor::Dynamic { Reach::Target } else { Reach::Origin }
    }

    /// Whether the epoch on this rank is a passive one, in which its program may not be calling MPI.
    #[inline(always)]
    pub(super) fn is_passive(&self, rank: usize) -> bool {
        self.epochs.all_locked.load(Relaxed) || self.members[rank].access.load(Relaxed) == LOCKED
    }

    fn begin_passive(&self) -> Result<()> {
        self.epochs.fenced.store(false, Relaxed);
        self.settle()
    }

    /// Waits for what a fence has left on its way, which the kernel or an adapter could overtake.
    pub(super) fn settle(&self) -> Result<()> {
        if self.epochs.is_unsettled.load(Relaxed) {
            self.complete_operations(None, Reach::Target)?;
            self.epochs.is_unsettled.store(false, Relaxed);
        }
        Ok(())
    }

    /// Ends the exposure epoch if every origin has completed. Makes no progress.
    fn try_end_exposure(&self) -> Result<bool> {
        let mut open = self.epochs.open.lock();
        let origins = open.posted.as_mut().ok_or_else(|| error!(RmaSync, "MPI_Win_post has opened no epoch"))?;
        while let Some(Poll::Ready(outcome)) = origins.last_mut().map(poll) {
            origins.pop();
            Completion::from(outcome).into_result()?;
        }
        Ok(open.posted.take_if(|origins| origins.is_empty()).is_some())
    }

    pub fn wait(&self) -> Result<()> {
        self.comm.endpoint().wait_until(|| self.try_end_exposure().map(|ended| ended.then_some(())).transpose())
    }

    fn ranks_of(&self, group: &Group, open: &mut Open) -> Result<Vec<usize>> {
        if open.ranks.is_empty() {
            open.ranks = self.group().peers().zip(0..).collect();
        }
        let rank = |(at, peer)| {
            let known = open.ranks.get(&peer).copied();
            known.ok_or_else(|| error!(Group, "rank {at} of group is not a member of the window"))
        };
        group.peers().enumerate().map(rank).collect()
    }

    fn signal(&self, rank: usize, tag: i32) {
        super::route(&self.comm, rank, tag).send_detached(Buffer::default());
    }

    fn await_signal(&self, rank: usize, tag: i32) -> Transfer {
        self.comm.endpoint().receive_owned(super::envelope(&self.comm, rank as i32, tag), Buffer::default())
    }

    /// Returns once the lock is held. `lock_type` is `None` under `MPI_MODE_NOCHECK`.
    pub fn lock(&self, lock_type: Option<LockType>, rank: Rank) -> Result<()> {
        let Some(rank) = self.check_rank("rank", rank)? else { return Ok(()) };
        let mut open = self.epochs.open.lock();
        self.check_no_access(&open, true).and_then(|()| self.check_no_fence())?;
        ensure!(!open.locks.contains_key(&rank), RmaSync, "rank is {rank}: this process has already locked it");
        open.locks.insert(rank, lock_type);
        drop(open);
        let acquire = |()| lock_type.map_or(Ok(()), |lock_type| self.acquire(lock_type, rank));
        if let Err(error) = self.begin_passive().and_then(acquire) {
            self.epochs.open.lock().locks.remove(&rank);
            return Err(error);
        }
        self.members[rank].access.store(LOCKED, Relaxed);
        Ok(())
    }

    pub fn unlock(&self, rank: Rank) -> Result<()> {
        let Some(rank) = self.check_rank("rank", rank)? else { return Ok(()) };
        let lock_type = self.epochs.open.lock().locks.remove(&rank).ok_or_else(|| not_locked(rank))?;
        self.members[rank].access.store(0, Relaxed);
        match lock_type {
            Some(lock_type) => self.release(lock_type, rank),
            None => self.complete_operations(Some(rank), Reach::Target),
        }
    }

    pub fn lock_all(&self, no_check: bool) -> Result<()> {
        let mut open = self.epochs.open.lock();
        self.check_no_access(&open, false).and_then(|()| self.check_no_fence())?;
        open.holds_all = !no_check;
        self.epochs.all_locked.store(true, Relaxed);
        drop(open);
        let acquired = self.begin_passive().and_then(|()| if no_check { Ok(()) } else { self.acquire_all() });
        acquired.inspect_err(|_| self.epochs.all_locked.store(false, Relaxed))
    }

    pub fn unlock_all(&self) -> Result<()> {
        ensure!(self.epochs.all_locked.swap(false, Relaxed), RmaSync, "MPI_Win_lock_all has opened no epoch");
        let completed = self.complete_operations(None, Reach::Target);
        if std::mem::take(&mut self.epochs.open.lock().holds_all) {
            self.release_all();
        }
        completed
    }

    #[inline(always)]
    pub fn flush(&self, rank: Rank, reach: Reach) -> Result<()> {
        let Some(rank) = self.check_rank("rank", rank)? else { return Ok(()) };
        if !self.is_passive(rank) {
            return Err(not_locked(rank));
        }
        self.complete_operations(Some(rank), reach)
    }

    pub fn flush_all(&self, reach: Reach) -> Result<()> {
        let passive = self.epochs.all_locked.load(Relaxed) || !self.epochs.open.lock().locks.is_empty();
        ensure!(passive, RmaSync, "this process has locked no rank");
        self.complete_operations(None, reach)
    }

    /// `MPI_Win_test`.
    pub fn test(&self) -> Result<bool> {
        if self.try_end_exposure()? {
            return Ok(true);
        }
        self.comm.endpoint().advance_politely();
        self.try_end_exposure()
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

fn poll(signal: &mut Transfer) -> Poll<Outcome> {
    Pin::new(signal).poll(&mut Context::from_waker(Waker::noop()))
}

#[cold]
#[inline(never)]
fn no_epoch(rank: usize) -> Error {
    error!(RmaSync, "target_rank is {rank}: no fence, lock or MPI_Win_start has opened an epoch on it")
}

#[cold]
#[inline(never)]
fn not_locked(rank: usize) -> Error {
    error!(RmaSync, "rank is {rank}: this process holds no such lock on it")
}
