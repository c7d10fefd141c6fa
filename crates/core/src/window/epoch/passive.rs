//! Epochs in which the target takes no part: locks and flushes.

use std::sync::atomic::Ordering::Relaxed;

use super::{LOCKED, LockType};
use crate::error::{Error, Result};
use crate::status::Rank;
use crate::window::Window;
use crate::window::messages::Reach;
use crate::{ensure, error};

impl Window {
    fn begin_passive(&self) -> Result<()> {
        self.epochs.fenced.store(false, Relaxed);
        self.settle()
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
}

#[cold]
#[inline(never)]
fn not_locked(rank: usize) -> Error {
    error!(RmaSync, "rank is {rank}: this process holds no such lock on it")
}
