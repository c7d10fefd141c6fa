//! Progress while the program computes, on a thread that starts when something first needs it.
//!
//! Taking an endpoint's lock and arming the doorbell both slow the program's own calls. So the thread naps while the
//! program makes progress itself, steps in once it has stopped, and parks when nothing is pending.

use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU8};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use super::task::Runner;
use super::{Endpoint, Progress};
use crate::sync::Mutex;

/// A receive of more than this will have to answer its sender.
pub(crate) const LARGE_RECEIVE: usize = 128 << 10;

const SHORTEST_NAP: Duration = Duration::from_millis(1);
const LONGEST_NAP: Duration = Duration::from_millis(8);
/// When another rank has waited in vain, a program that makes no progress for this long counts as computing.
const SUMMONED_NAP: Duration = Duration::from_micros(10);
/// How long to poll after some work, since more tends to follow. It never yields: that would cost a whole time slice.
const LINGER: Duration = Duration::from_micros(20);
const LONGEST_SLEEP: Duration = Duration::from_millis(500);

/// The thread is parked, or does not exist.
const OFF_DUTY: u8 = 0;
/// It will look for work soon, unasked.
const ON_DUTY: u8 = 1;
/// It sleeps on the doorbell, or is about to.
const LISTENING: u8 = 2;

#[derive(Default)]
pub(super) struct Background {
    state: AtomicU8,
    is_stopping: AtomicBool,
    /// The thread is to stand in at once, with no nap.
    is_hurried: AtomicBool,
    thread: Mutex<Option<JoinHandle<()>>>,
}

impl Progress {
    /// Call this after leaving work pending on an endpoint. It may be called under the endpoint's lock.
    #[inline(always)]
    pub(crate) fn want_background(&'static self) {
        // The thread changes its state before it looks at the endpoints, so their locks order this load.
        if self.background.state.load(Relaxed) != ON_DUTY {
            self.summon();
        }
    }

    /// For work that the program will wait for outside MPI. It starts the thread, whatever the settings say.
    pub(crate) fn hurry_background(&'static self) {
        if !self.background.is_hurried.swap(true, SeqCst) {
            self.doorbell.summon();
            self.summon();
        }
    }

    #[cold]
    #[inline(never)]
    fn summon(&'static self) {
        let Background { state, is_stopping, is_hurried, thread } = &self.background;
        // The checker asks a window's target about accesses that otherwise need no help from it.
        let is_allowed =
            ferry_settings::BACKGROUND_PROGRESS.get() || ferry_settings::CHECK.get() || is_hurried.load(SeqCst);
        let mut thread = thread.lock();
        match (state.swap(ON_DUTY, SeqCst), &*thread) {
            (LISTENING, _) => self.wake_waiters(),
            (_, Some(thread)) => thread.thread().unpark(),
            // Without the thread, progress is still made in every MPI call.
            (_, None) if is_allowed && !is_stopping.load(SeqCst) => {
                *thread = ferry_os::spawn_without_signals("ferry/progress", || self.run_background()).ok();
            }
            (_, None) => {}
        }
    }

    /// Ends the thread. It starts again if it is wanted.
    pub(crate) fn stop_background(&self) {
        let Background { state, is_stopping, is_hurried, thread } = &self.background;
        // A callback on that thread may end MPI, as by exiting.
        if thread.lock().as_ref().is_some_and(|it| it.thread().id() == thread::current().id()) {
            return;
        }
        is_stopping.store(true, SeqCst);
        let thread = thread.lock().take();
        if let Some(thread) = thread {
            thread.thread().unpark();
            self.doorbell.summon();
            self.wake_waiters();
            let _ = thread.join();
        }
        is_stopping.store(false, SeqCst);
        is_hurried.store(false, SeqCst);
        state.store(OFF_DUTY, SeqCst);
    }

    fn run_background(&'static self) {
        let Background { state, is_stopping, is_hurried, .. } = &self.background;
        let (mut nap, mut beats) = (SHORTEST_NAP, self.endpoints_in_use().beats());
        while !is_stopping.load(SeqCst) {
            if self.doorbell.nap(nap) && !is_hurried.load(SeqCst) {
                beats = self.endpoints_in_use().beats();
                thread::sleep(SUMMONED_NAP);
            }
            let hurries = is_hurried.swap(false, SeqCst);
            // The program may not have left the call that hurried this thread, and so relieve it at once.
            nap = if hurries { SUMMONED_NAP } else { LONGEST_NAP.min(nap * 2) };
            // A thread that polls one endpoint sees to the others too.
            if std::mem::replace(&mut beats, self.endpoints_in_use().beats()) != beats && !hurries {
                continue;
            }
            state.store(OFF_DUTY, SeqCst);
            if self.advance_in_background() || self.has_work_ahead() {
                self.doorbell.set_away(true);
                self.stand_in(beats);
                self.doorbell.set_away(false);
                state.store(ON_DUTY, SeqCst);
                beats = self.endpoints_in_use().beats();
            }
            while state.load(SeqCst) == OFF_DUTY && !is_stopping.load(SeqCst) && !is_hurried.load(SeqCst) {
                thread::park();
                nap = SHORTEST_NAP;
            }
        }
    }

    /// Whether `work` gives true for any endpoint.
    fn visit_all(&'static self, work: impl Fn(&Endpoint) -> bool) -> bool {
        self.endpoints_in_use().iter().fold(false, |any, endpoint| endpoint.visit(|| work(endpoint)) | any)
    }

    fn advance_in_background(&'static self) -> bool {
        self.observer.in_background(&|| self.visit_all(|endpoint| endpoint.poll(Runner::AnyThread)))
    }

    fn has_work_ahead(&'static self) -> bool {
        self.visit_all(|it| it.lock().engine.has_work_ahead(LARGE_RECEIVE) || it.executor.any_unfinished())
    }

    /// Makes progress until the program is back, or nothing is left to do.
    fn stand_in(&'static self, beats: u32) {
        let (mut linger_until, mut limit) = (Instant::now(), SHORTEST_NAP);
        self.background.state.store(LISTENING, SeqCst);
        while self.is_standing_in(beats) {
            if self.advance_in_background() {
                (linger_until, limit) = (Instant::now() + LINGER, SHORTEST_NAP);
            } else if Instant::now() >= linger_until {
                if !self.has_work_ahead() {
                    return;
                }
                let epoch = self.doorbell.arm();
                self.endpoints_in_use().iter().for_each(|it| it.visit(|| it.lock().stop_watching(Some(epoch))));
                if !self.advance_in_background() && self.is_standing_in(beats) {
                    self.doorbell.sleep(epoch, limit);
                    limit = LONGEST_SLEEP.min(limit * 8);
                }
            }
        }
    }

    /// Short blocking calls make no progress, and show only by taking a lock back.
    fn is_standing_in(&'static self, beats: u32) -> bool {
        let (Background { state, is_stopping, .. }, all) = (&self.background, self.endpoints_in_use());
        let is_relieved = all.beats() != beats || all.iter().any(|it| it.local.is_taken_back());
        state.load(SeqCst) == LISTENING && !is_stopping.load(SeqCst) && !is_relieved
    }
}
