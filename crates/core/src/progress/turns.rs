//! Threads that wait for messages on one endpoint.
//!
//! Among many, a few poll. Each other one sleeps until its own message has ended, since otherwise every message would give
//! all of them a turn on the core. So does one that listens for a rare message while another thread is busy.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;
use std::task::Wake;
use std::time::Duration;

use ferry_engine::Entry;
use ferry_os::{RunState, futex};

use super::waiting::Patience;
use super::{Chore, Endpoint, Local, Runner, Slot};
use crate::sync::Mutex;

/// As many poll as the rank has cores, and at least so many. Among few, a yield is cheaper than a sleep.
const FEWEST_POLLERS: usize = 3;
/// Then a thread waits as any other does, and so counts in the proof of a deadlock.
const LONGEST_SLEEP: Duration = Duration::from_millis(200);

/// After so much traffic for other threads, a listener leaves the endpoint to them.
const MOST_DISTURBANCES: u32 = 16;
/// It looks this often whether they are still busy.
const LISTENERS_NAP: Duration = Duration::from_micros(500);

#[derive(Default)]
#[repr(align(128))]
pub(super) struct Turns(Mutex<Waiters>);

#[derive(Default)]
struct Waiters {
    pollers: usize,
    /// By address.
    sleepers: BTreeMap<usize, Arc<Sleeper>>,
}

struct Sleeper {
    endpoint: &'static Endpoint,
    state: RunState,
    is_woken: AtomicU32,
}

/// The engine calls this under its lock, which the thread would at once want.
impl Wake for Sleeper {
    fn wake(self: Arc<Self>) {
        self.endpoint.schedule(Runner::AnyThread, self);
    }
}

impl Chore for Sleeper {
    fn state(&self) -> &RunState {
        &self.state
    }

    fn step(self: Arc<Self>) {
        self.is_woken.store(1, Relaxed);
        futex::wake_all(&self.is_woken);
    }
}

/// A thread counts as polling for as long as it has this. The last to leave wakes a successor.
struct Turn(&'static Turns);

/// Gives the awaited message, if the wait is for one.
type Find<'a> = &'a dyn Fn(&mut Local) -> Option<Entry<'_, Slot>>;

impl Endpoint {
    /// [`Endpoint::wait_until`], where `ready` may depend on one message alone.
    #[inline(always)]
    pub(crate) fn await_message<T>(
        &'static self,
        find: impl Fn(&mut Local) -> Option<Entry<'_, Slot>>,
        ready: impl FnMut() -> Option<T>,
    ) -> T {
        // A receive that a failure has stalled wakes nobody.
        match self.progress.has_threads() && !self.progress.tolerates_failures {
            true => self.await_among_threads(&find, ready),
            false => self.wait_until(ready),
        }
    }

    #[inline(never)]
    fn await_among_threads<T>(&'static self, find: Find<'_>, mut ready: impl FnMut() -> Option<T>) -> T {
        let (mut patience, mut disturbances, mut sleeper, mut turn) = (Patience::Polling(0), 0, None, None);
        loop {
            if let Some(value) = ready() {
                return value;
            }
            if turn.is_none() && self.local.is_contended() {
                turn = Some(self.queue_for_turn(find, &mut sleeper));
                continue;
            }
            disturbances += u32::from(patience.step(self.alone()) && self.local.is_contended());
            if disturbances == MOST_DISTURBANCES {
                disturbances = 0;
                if find(&mut self.lock()).is_some_and(|entry| entry.is_posted())
                    && let Some(sleeper) = self.sleeper_for(find, &mut sleeper)
                {
                    turn = None;
                    self.stand_back(sleeper);
                    patience = Patience::Polling(0);
                }
            }
        }
    }

    /// The one that the message's end wakes. `None` if that has come, or is another's to hear of.
    fn sleeper_for<'a>(&'static self, find: Find<'_>, kept: &'a mut Option<Arc<Sleeper>>) -> Option<&'a Arc<Sleeper>> {
        if kept.is_none() {
            let sleeper = Arc::new(Sleeper { endpoint: self, state: RunState::default(), is_woken: AtomicU32::new(0) });
            find(&mut self.lock())?.offer_waker(&sleeper.clone().into()).then(|| *kept = Some(sleeper))?;
        }
        kept.as_ref()
    }

    fn queue_for_turn(&'static self, find: Find<'_>, sleeper: &mut Option<Arc<Sleeper>>) -> Turn {
        let most = FEWEST_POLLERS.max(self.progress.job.busy_cores / self.progress.locals.len());
        let is_full = self.turns.0.lock().pollers >= most;
        let sleeper = if is_full { self.sleeper_for(find, sleeper) } else { None };
        let mut waiters = self.turns.0.lock();
        if let Some(sleeper) = sleeper.filter(|_| waiters.pollers >= most) {
            waiters.sleepers.insert(Arc::as_ptr(sleeper).addr(), sleeper.clone());
            drop(waiters);
            futex::wait(&sleeper.is_woken, 0, LONGEST_SLEEP);
            waiters = self.turns.0.lock();
            waiters.sleepers.remove(&Arc::as_ptr(sleeper).addr());
        }
        waiters.pollers += 1;
        Turn(&self.turns)
    }

    /// For as long as another thread keeps the lock's bias. That one need not poll for all senders, so this does between naps.
    fn stand_back(&self, sleeper: &Sleeper) {
        loop {
            futex::wait(&sleeper.is_woken, 0, LISTENERS_NAP);
            if sleeper.is_woken.swap(0, Relaxed) != 0 || !self.local.is_foreign() {
                return;
            }
            self.visit(|| self.poll(Runner::Program));
            if self.help_all() {
                return;
            }
        }
    }
}

impl Drop for Turn {
    #[inline(never)]
    fn drop(&mut self) {
        let mut waiters = self.0.0.lock();
        waiters.pollers -= 1;
        let successor = waiters.sleepers.values().next().filter(|_| waiters.pollers == 0).cloned();
        drop(waiters);
        successor.into_iter().for_each(Chore::step);
    }
}
