//! The calls that order a window's accesses: fences, the signals of active epochs, locks and flushes.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::letters::{self, Letter};
use super::post::Wire;
use super::report::Site;
use super::target::slots;
use super::watched::{Watched, key};
use super::{Checker, State, Visit};
use crate::group::Group;
use crate::window::Window;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Lock {
    Exclusive,
    Shared,
    /// `MPI_MODE_NOCHECK`, which orders nothing.
    Assumed,
}

/// `None` stands for all targets.
pub enum Synchronisation {
    Fence { has_assertions: bool },
    Post(Arc<Group>),
    Start(Arc<Group>),
    Complete,
    Wait,
    Lock(Option<usize>, Lock),
    Unlock(Option<usize>),
    Flush(Option<usize>),
    FlushLocal(Option<usize>),
    Sync,
    Free,
}

#[derive(Default)]
pub(super) struct Epochs {
    locks: FxHashMap<Option<usize>, Lock>,
    /// The ranks of `MPI_Win_post`'s group, and of `MPI_Win_start`'s.
    origins: Vec<usize>,
    started: Vec<usize>,
    pub has_accessed: bool,
    /// A fence that ended no epoch, a lock straight after it, and the news at the latest of them or at the unlock.
    nesting: Option<(Site, Option<Site>, u64)>,
}

impl Watched {
    pub fn is_passive(&self, target: usize) -> bool {
        self.epochs.locks.contains_key(&None) || self.epochs.locks.contains_key(&Some(target))
    }

    fn ranks_of(&self, group: &Group) -> Vec<usize> {
        group.peers().filter_map(|peer| self.group.rank_of(peer)).collect()
    }
}

impl Checker {
    /// Libraries such as ARMCI flush far more often than they access, and such a call is not worth a visit.
    pub fn is_idle_flush(&self, window: &Window, how: &Synchronisation) -> bool {
        let is_idle = |it: &Watched| {
            let is_local = matches!(how, Synchronisation::FlushLocal(_));
            it.incomplete.unreleased.is_empty()
                && (is_local || it.incomplete.untold.is_empty())
                && it.targets.values().all(|target| !target.is_polled && !target.has_missed_accesses)
        };
        matches!(how, Synchronisation::Flush(_) | Synchronisation::FlushLocal(_))
            && self.state.lock().windows.get(&key(window)).is_some_and(is_idle)
    }
}

impl Visit {
    /// `run` makes the call, and tells whether that has succeeded.
    pub fn synchronise(self, window: &Window, how: Synchronisation, run: impl FnOnce() -> bool) {
        let (key, checker) = (key(window), self.checker);
        // Other threads may start more during the call.
        let latest = checker.with(|state| {
            state.before(key, &how);
            state.operations.next_serial()
        });
        if !run() {
            return;
        }
        checker.with(|state| state.after(key, &how, latest, self));
        if matches!(how, Synchronisation::Fence { .. } | Synchronisation::Free) {
            checker.with(|state| state.meet(key, self));
            checker.with(|state| state.settle(key, self.tick, matches!(how, Synchronisation::Free)));
        }
        checker.complete_orphans(Some(self));
    }
}

impl State {
    pub(super) fn meet(&mut self, key: usize, visit: Visit) {
        let Some(mut meeting) = self.windows.get(&key).map(|window| window.meeting.clone()) else { return };
        self.convene(&mut meeting, visit);
        self.adjourn(&meeting, true);
    }

    /// All members have met, and each had its letters read before that.
    fn settle(&mut self, key: usize, tick: u64, is_freed: bool) {
        self.judge_stores(key, tick);
        let Some(window) = self.windows.get_mut(&key) else { return };
        window.own.forget_before(&self.clock);
        if is_freed {
            let own = window.rank();
            self.write_to(key, own, &Letter::Stop);
            self.windows.remove(&key);
        }
    }

    /// Passes this rank's clock on, ahead of what lets others go on.
    fn before(&mut self, key: usize, how: &Synchronisation) {
        let Some(window) = self.windows.get_mut(&key) else { return };
        let (ranks, tag) = match how {
            Synchronisation::Post(origins) => (window.ranks_of(origins), letters::POSTED),
            Synchronisation::Complete => (window.epochs.started.clone(), letters::COMPLETED),
            &Synchronisation::Unlock(target) => {
                let slot = match window.epochs.locks.get(&target) {
                    Some(Lock::Exclusive) => slots::EXCLUSIVE,
                    Some(Lock::Shared) => slots::SHARED,
                    _ => return,
                };
                return window.all_or(target).for_each(|target| self.exchange(key, target, slot, 0));
            }
            // Ranks that share memory may pass flags by plain loads and stores.
            Synchronisation::Sync if window.is_shared => return self.exchange(key, 0, slots::FLAGS, slots::FLAGS),
            // Whoever polls this rank's memory may see a flag that it stores next.
            Synchronisation::Sync => return window.own.offer_with_flags(&self.clock),
            Synchronisation::Free => return self.withdraw(key, None),
            _ => return,
        };
        ranks.into_iter().for_each(|rank| window.send(rank, tag, &self.clock.encode()));
    }

    fn after(&mut self, key: usize, how: &Synchronisation, latest: u64, visit: Visit) {
        self.check_nesting(key, how, visit);
        let Some(window) = self.windows.get_mut(&key) else { return };
        match *how {
            Synchronisation::Post(ref origins) => window.epochs.origins = window.ranks_of(origins),
            Synchronisation::Start(ref targets) => {
                window.epochs.started = window.ranks_of(targets);
                window.epochs.started.clone().into_iter().for_each(|rank| self.learn(key, rank, letters::POSTED));
            }
            Synchronisation::Wait => {
                let origins = std::mem::take(&mut window.epochs.origins);
                origins.into_iter().for_each(|rank| self.learn(key, rank, letters::COMPLETED));
            }
            Synchronisation::Lock(target, lock) => {
                window.epochs.locks.insert(target, lock);
                let wanted = if lock == Lock::Exclusive { slots::EXCLUSIVE | slots::SHARED } else { slots::EXCLUSIVE };
                let targets = window.all_or(target).filter(|_| lock != Lock::Assumed);
                targets.for_each(|target| self.exchange(key, target, 0, wanted));
            }
            Synchronisation::Sync => {}
            Synchronisation::FlushLocal(target) => self.release_all(key, target, latest, visit),
            Synchronisation::Flush(target) => self.complete_all(key, target, latest, false, visit),
            Synchronisation::Unlock(target) => {
                window.epochs.locks.remove(&target);
                self.complete_all(key, target, latest, false, visit);
            }
            Synchronisation::Complete => {
                window.epochs.started.clear();
                self.complete_all(key, None, latest, true, visit);
            }
            Synchronisation::Fence { .. } | Synchronisation::Free => {
                self.complete_all(key, None, latest, false, visit);
                let Some(window) = self.windows.get_mut(&key) else { return };
                let unread = window.targets_that(None, |known| known.unread > 0);
                unread.into_iter().for_each(|target| self.exchange(key, target, 0, 0));
            }
        }
    }

    /// A fence only opens an epoch if accesses follow. So this looks for fences that can have had no other purpose.
    fn check_nesting(&mut self, key: usize, how: &Synchronisation, Visit { site, .. }: Visit) {
        let (Some(window), news) = (self.windows.get_mut(&key), self.news) else { return };
        let has_accessed = window.epochs.has_accessed;
        window.epochs.nesting = match (how, window.epochs.nesting.filter(|nesting| nesting.2 + 1 == news)) {
            (Synchronisation::Fence { has_assertions: false }, Some((fence, Some(lock), _))) if has_accessed => {
                let parties = [(lock, "locks in"), (fence, "opens the other in"), (site, "closes it in")];
                let advice = "drop the lock or the fences; or give the first fence MPI_MODE_NOSUCCEED";
                self.reports.warning("a lock's epoch lies within that of two fences", &parties, advice);
                None
            }
            (Synchronisation::Fence { has_assertions: false }, _) if !has_accessed => Some((site, None, news)),
            (Synchronisation::Lock(..), Some((fence, lock, _))) => Some((fence, lock.or(Some(site)), news)),
            (Synchronisation::Unlock(_) | Synchronisation::Flush(_), Some((fence, lock, _))) => {
                Some((fence, lock, news))
            }
            _ => None,
        };
        window.epochs.has_accessed &= !matches!(how, Synchronisation::Fence { .. });
    }
}
