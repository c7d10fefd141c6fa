//! Progress while the program computes, on a thread that starts when something first needs it.
//!
//! Taking the engine's lock and arming the doorbell both slow the program's own calls. So the thread naps while the
//! program makes progress itself, steps in once it has stopped, and parks when nothing is pending.

use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicUsize};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use crate::progress::{self, locked};
use crate::runtime::{self, ThreadLevel};
use crate::sync::Mutex;
use crate::task;

/// A receive of more than this will have to answer its sender.
pub(crate) const LARGE_RECEIVE: usize = 128 << 10;

const SHORTEST_NAP: Duration = Duration::from_millis(1);
const LONGEST_NAP: Duration = Duration::from_millis(8);
/// How long to poll after some work, since more tends to follow. It never yields: that would cost a whole time slice.
const LINGER: Duration = Duration::from_micros(20);
const LONGEST_SLEEP: Duration = Duration::from_millis(500);

/// The thread is parked, or does not exist.
const OFF_DUTY: u8 = 0;
/// It will look for work soon, unasked.
const ON_DUTY: u8 = 1;
/// It sleeps on the doorbell, or is about to.
const LISTENING: u8 = 2;

static STATE: AtomicU8 = AtomicU8::new(OFF_DUTY);
static STOPPING: AtomicBool = AtomicBool::new(false);
static THREAD: Mutex<Option<JoinHandle<()>>> = Mutex::new(None);
/// The program has made progress since the thread last looked.
static ATTENDED: AtomicBool = AtomicBool::new(false);
static CALLBACKS: AtomicUsize = AtomicUsize::new(0);

/// Call this after leaving work pending in the engine. It may be called under the engine's lock.
#[inline(always)]
pub(crate) fn wanted() {
    // The thread changes its state before it looks at the engine, so the lock orders this load.
    if STATE.load(Relaxed) != ON_DUTY {
        summon();
    }
}

#[cold]
#[inline(never)]
fn summon() {
    let mut thread = THREAD.lock();
    match (STATE.swap(ON_DUTY, SeqCst), &*thread) {
        (LISTENING, _) => progress::wake_waiters(),
        (_, Some(thread)) => thread.thread().unpark(),
        // Without the thread, progress is still made in every MPI call.
        (_, None) if ferry_settings::BACKGROUND_PROGRESS.get() && !STOPPING.load(SeqCst) => {
            *thread = ferry_os::spawn_without_signals("ferry/progress", run).ok();
        }
        (_, None) => {}
    }
}

#[inline(always)]
pub(crate) fn note_attention() {
    ATTENDED.store(true, Relaxed);
}

/// Ends the thread. It starts again if it is wanted.
pub(crate) fn stop() {
    STOPPING.store(true, SeqCst);
    let thread = THREAD.lock().take();
    if let Some(thread) = thread {
        thread.thread().unpark();
        progress::wake_waiters();
        let _ = thread.join();
    }
    STOPPING.store(false, SeqCst);
    STATE.store(OFF_DUTY, SeqCst);
}

fn run() {
    let mut nap = SHORTEST_NAP;
    while !STOPPING.load(SeqCst) {
        thread::park_timeout(nap);
        nap = LONGEST_NAP.min(nap * 2);
        if ATTENDED.swap(false, Relaxed) {
            continue;
        }
        STATE.store(OFF_DUTY, SeqCst);
        if progress::advance_in_background() || has_work_ahead() {
            stand_in();
            STATE.store(ON_DUTY, SeqCst);
        }
        while STATE.load(SeqCst) == OFF_DUTY && !STOPPING.load(SeqCst) {
            thread::park();
            nap = SHORTEST_NAP;
        }
    }
}

fn has_work_ahead() -> bool {
    let has_work = locked(|local| task::any_unfinished() || local.engine.has_work_ahead(LARGE_RECEIVE));
    progress::hand_back();
    has_work
}

/// Makes progress until the program is back, or nothing is left to do.
fn stand_in() {
    let (mut linger_until, mut limit) = (Instant::now(), SHORTEST_NAP);
    STATE.store(LISTENING, SeqCst);
    while STATE.load(Relaxed) == LISTENING && !is_relieved() {
        if progress::advance_in_background() {
            (linger_until, limit) = (Instant::now() + LINGER, SHORTEST_NAP);
        } else if Instant::now() >= linger_until {
            if !has_work_ahead() {
                return;
            }
            let epoch = progress::prepare_to_sleep();
            if !progress::advance_in_background() && STATE.load(SeqCst) == LISTENING && !is_relieved() {
                runtime::process().doorbell.sleep(epoch, limit);
                limit = LONGEST_SLEEP.min(limit * 8);
            }
        }
    }
}

/// Small blocking calls never advance, and show only by taking the lock back.
fn is_relieved() -> bool {
    STOPPING.load(SeqCst) || ATTENDED.load(Relaxed) || progress::is_taken_back()
}

/// Keep one with any function of the program's that a task might call, such as a reduction. Tasks started meanwhile
/// run only on the program's own threads, unless it asked for `MPI_THREAD_MULTIPLE`.
pub struct Callback(());

impl Default for Callback {
    fn default() -> Self {
        CALLBACKS.fetch_add(1, Relaxed);
        Self(())
    }
}

impl Drop for Callback {
    fn drop(&mut self) {
        CALLBACKS.fetch_sub(1, Relaxed);
    }
}

pub(crate) fn may_run_new_task() -> bool {
    CALLBACKS.load(Relaxed) == 0 || runtime::world().is_ok_and(|world| world.thread_level == ThreadLevel::Multiple)
}
