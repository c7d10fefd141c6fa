//! Taking and releasing locks: in shared memory within a host, and through the target's agent beyond.

use super::Window;
use super::epoch::LockType;
use super::messages::{Action, Reach};
use crate::error::{Class, Result};
use crate::progress::Awaited;

impl Window {
    pub(super) fn acquire(&self, lock_type: LockType, rank: usize) -> Result<()> {
        let Self { comm, control, .. } = self;
        let awaited = || Awaited::Lock { context: comm.context(), target: comm.group().peer(rank) };
        let tell_observer = || comm.runtime.progress.observer.awaits(&awaited);
        let Some(place) = self.members[rank].place else {
            return self.messages().wait(self.messages().ask(rank, Action::Lock(lock_type)), tell_observer);
        };
        let turn = control.ask(lock_type, place);
        let look = || {
            tell_observer();
            control.has_come(turn).then_some(Ok(())).or_else(|| comm.check_intact().err().map(Err))
        };
        if control.has_come(turn) { Ok(()) } else { control.listen_for(turn, || comm.endpoint().wait_until(look)) }
    }

    /// Also completes the operations on that rank.
    pub(super) fn release(&self, lock_type: LockType, rank: usize) -> Result<()> {
        let place = self.members[rank].place;
        if place.is_none() {
            self.remotes.iter().for_each(|remotes| remotes.complete(&self.comm, Some(rank)));
            self.messages().ask(rank, Action::Unlock(lock_type));
        }
        let completed = self.complete_operations(Some(rank), Reach::Target);
        place.inspect(|&place| self.release_here(lock_type, place));
        completed
    }

    fn release_here(&self, lock_type: LockType, place: usize) {
        self.control.unlock(lock_type, place).inspect(|&rank| self.messages().tell(rank, Action::Nudge));
    }

    pub(super) fn acquire_all(&self) -> Result<()> {
        if self.try_acquire_all()? {
            return Ok(());
        }
        // One at a time and in order, or two such calls could deadlock with exclusive locks queued between them.
        (0..self.members.len()).try_for_each(|rank| {
            let release_held = |_: &_| (0..rank).for_each(|held| _ = self.release(LockType::Shared, held));
            self.acquire(LockType::Shared, rank).inspect_err(release_held)
        })
    }

    /// Asks all hosts at once. It holds nothing afterwards if any lock would have had to wait.
    fn try_acquire_all(&self) -> Result<bool> {
        let ask = |&leader: &usize| (leader, self.messages().ask(leader, Action::TryLockHost));
        let (tickets, held_here) = (Vec::from_iter(self.far_leaders.iter().map(ask)), self.control.try_lock_all());
        let (mut granted, mut outcome) = (Vec::new(), Ok(held_here == self.control.len()));
        for (leader, ticket) in tickets {
            match self.messages().wait(ticket, || ()) {
                Ok(()) => granted.push(leader),
                Err(objection) if objection.is(Class::RmaRange) => outcome = outcome.map(|_| false),
                Err(error) => outcome = Err(error),
            }
        }
        if !matches!(outcome, Ok(true)) {
            self.release_hosts(held_here, &granted);
        }
        outcome
    }

    /// Every operation must be complete.
    pub(super) fn release_all(&self) {
        self.release_hosts(self.control.len(), &self.far_leaders);
    }

    fn release_hosts(&self, held_here: usize, leaders: &[usize]) {
        leaders.iter().for_each(|&leader| self.messages().tell(leader, Action::UnlockHost));
        (0..held_here).for_each(|place| self.release_here(LockType::Shared, place));
    }
}
