//! Many threads that wait for messages on one endpoint.
//!
//! A few of them poll. Each other one sleeps until its own message has ended, since otherwise every message would give
//! all of them a turn on the core.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Wake, Waker};
use std::time::Duration;

use ferry_os::{RunState, futex};

use super::{Chore, Endpoint, Local, Runner};
use crate::sync::Mutex;

/// As many poll as the rank has cores, and at least so many. Among few, a yield is cheaper than a sleep.
const FEWEST_POLLERS: usize = 3;
/// Then a thread waits as any other does, and so counts in the proof of a deadlock.
const LONGEST_SLEEP: Duration = Duration::from_millis(200);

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
pub(crate) struct Turn(&'static Turns);

impl Endpoint {
    /// Call it before waiting for one message. `watch` leaves the waker with that, or else returns false.
    #[inline(always)]
    pub(crate) fn await_turn(&'static self, watch: impl FnOnce(&mut Local, &Waker) -> bool) -> Option<Turn> {
        // A receive that a failure has stalled wakes nobody.
        (self.local.is_contended() && !self.progress.tolerates_failures)
            .then(|| ferry_os::out_of_line(|| self.queue_for_turn(watch)))
    }

    fn queue_for_turn(&'static self, watch: impl FnOnce(&mut Local, &Waker) -> bool) -> Turn {
        let mut waiters = self.turns.0.lock();
        if waiters.pollers >= FEWEST_POLLERS.max(self.progress.job.busy_cores / self.progress.locals.len()) {
            let sleeper = Arc::new(Sleeper { endpoint: self, state: RunState::default(), is_woken: AtomicU32::new(0) });
            let address = Arc::as_ptr(&sleeper).addr();
            waiters.sleepers.insert(address, sleeper.clone());
            drop(waiters);
            let is_watched = watch(&mut self.lock(), &sleeper.clone().into());
            if is_watched {
                futex::wait(&sleeper.is_woken, 0, LONGEST_SLEEP);
            }
            waiters = self.turns.0.lock();
            waiters.sleepers.remove(&address);
        }
        waiters.pollers += 1;
        Turn(&self.turns)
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
