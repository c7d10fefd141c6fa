//! Tasks that wait for a flag of another rank's. Nothing tells them, so whoever makes progress looks.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::task::Waker;

use ferry_transport::Wait;

use super::{Awaited, Endpoint, Progress};
use crate::sync::Mutex;

/// A poll looks at no more, so that many pending operations do not slow it. The last one before a sleep looks at all.
const FLAGS_PER_POLL: usize = 16;

#[derive(Default)]
pub(super) struct Flags {
    awaited: Mutex<Queue>,
    /// Spares an idle poll the mutex. Changed only under it.
    are_awaited: AtomicBool,
}

#[derive(Default)]
struct Queue {
    waits: Vec<(Wait, Awaited, Waker)>,
    next: usize,
}

impl Flags {
    #[inline(always)]
    pub fn are_awaited(&self) -> bool {
        self.are_awaited.load(Relaxed)
    }

    /// With `has_news` of a failure, it wakes all.
    pub fn look(&self, progress: &Progress, has_news: bool) {
        let is_last = progress.doorbell.has_sleepers();
        let Queue { waits, next } = &mut *self.awaited.lock();
        for _ in 0..if is_last || has_news { waits.len() } else { waits.len().min(FLAGS_PER_POLL) } {
            *next = next.checked_sub(1).filter(|&next| next < waits.len()).unwrap_or(waits.len() - 1);
            let (wait, awaited, _) = &waits[*next];
            if has_news || wait.is_over() || is_last && wait.is_over_before_sleep() {
                waits.swap_remove(*next).2.wake();
            } else if is_last {
                progress.observer.awaits(&|| *awaited);
            }
        }
        self.are_awaited.store(!waits.is_empty(), Relaxed);
    }
}

impl Endpoint {
    /// For a task of this endpoint.
    pub(crate) fn wake_on(&self, wait: Wait, awaited: Awaited, waker: &Waker) {
        let mut queue = self.flags.awaited.lock();
        queue.waits.push((wait, awaited, waker.clone()));
        self.flags.are_awaited.store(true, Relaxed);
    }
}

impl Progress {
    /// Call it on each look of a waiting thread. Returns whether the wait is over after all.
    #[inline]
    pub(crate) fn prepare_to_sleep_on(&self, wait: &Wait) -> bool {
        self.doorbell.has_sleepers() && wait.is_over_before_sleep()
    }

    /// For when a communicator has been revoked, or a process has died.
    pub(crate) fn interrupt_flag_waits(&'static self) {
        self.endpoints_in_use().iter().for_each(|endpoint| endpoint.flags.look(self, true));
    }
}
