//! The engine's lock, and waiting: spin, then yield, then sleep. No thread waits while it holds the lock.

use std::time::{Duration, Instant};

use ferry_engine::Engine;
use ferry_os::BiasedLock;
use ferry_transport::{Doorbell, Transport};

use crate::error::Result;
use crate::request::Requests;
use crate::yielding::try_yield;
use crate::{background, diagnosis, failure, runtime, task};

/// Polls before the first yield: some tens of microseconds.
const SPINS: u32 = 2000;
const CROWDED_YIELDS: u32 = 48;
/// Short, since a frame can slip past the doorbell just as the first nap begins.
const FIRST_NAP: Duration = Duration::from_millis(1);
/// Where ranks share a core, a nap lasts at least this long for each, or all would wake while they await their turns.
/// That costs more than the rare frame that slips past and waits as long.
const NAP_PER_SHARER: Duration = Duration::from_micros(100);
const LONGEST_NAP: Duration = Duration::from_millis(500);

/// All that the one lock guards.
pub(crate) struct Local {
    pub engine: Engine<Transport>,
    pub requests: Requests,
    /// How many entries of the obituary the engine has been told of.
    pub deaths_seen: usize,
    doorbell: Doorbell,
}

static LOCAL: BiasedLock<Option<Local>> = BiasedLock::new(None);

pub(crate) fn install(mut engine: Engine<Transport>) {
    crate::tool::configure(&mut engine);
    crate::record::watch(&mut engine);
    let doorbell = engine.wire().doorbell();
    if engine.wire().obituary().is_some() {
        failure::tolerate();
    }
    *LOCAL.lock() = Some(Local { engine, requests: Requests::default(), deaths_seen: 0, doorbell });
}

/// Runs `work` under the lock. It must not wait, call the program back, or drop a [`crate::p2p::Transfer`].
#[inline(always)]
pub(crate) fn locked<R>(work: impl FnOnce(&mut Local) -> R) -> R {
    work(LOCAL.lock().as_mut().expect("MPI has been started"))
}

/// Like `locked`, and `None` unless the lock is biased to this thread.
#[inline(always)]
pub(crate) fn locked_if_alone<R>(work: impl FnOnce(&mut Local) -> Option<R>) -> Option<R> {
    work(LOCAL.lock_if_biased()?.as_mut()?)
}

/// Like `locked`, for what may come before MPI has started.
pub(crate) fn locked_if_started<R>(work: impl FnOnce(&mut Local) -> R) -> Option<R> {
    LOCAL.lock().as_mut().map(work)
}

/// Moves messages and tasks along, without waiting. Returns whether anything happened.
pub fn advance() -> bool {
    background::note_attention();
    advance_with(task::run_ready)
}

pub(crate) fn advance_in_background() -> bool {
    let worked = diagnosis::in_background(|| advance_with(task::run_ready_in_background));
    hand_back();
    worked
}

/// Makes the background thread's visit cost the program's next call nothing.
pub(crate) fn hand_back() {
    LOCAL.hand_back();
}

/// Whether the program has taken the lock since `hand_back`.
pub(crate) fn is_taken_back() -> bool {
    !LOCAL.is_contended()
}

#[inline(always)]
fn advance_with(run_tasks: impl FnOnce() -> bool) -> bool {
    let (moved, has_news, doorbell) =
        locked(|local| (local.engine.progress(), failure::has_news(local), local.doorbell));
    if has_news {
        failure::attend();
    }
    let ran = run_tasks() | has_news;
    // The lock orders `moved` against a thread that goes to sleep. Tasks run outside it, and need the ring's fence.
    if ran || (moved && doorbell.has_sleepers()) {
        doorbell.ring();
    }
    ran | moved
}

/// Whether spinning would keep a core or the lock from another rank or thread.
#[inline]
pub(crate) fn must_share() -> bool {
    runtime::is_crowded() || LOCAL.is_contended()
}

/// For routines that programs call in a loop, such as `MPI_Test`: makes progress, and lets other ranks and threads have
/// their turn, unless that or `look` finds something.
#[inline]
pub fn look_politely<T>(look: impl FnOnce() -> Result<Option<T>>) -> Result<Option<T>> {
    let moved = advance();
    let found = look()?;
    if found.is_none() && !moved && must_share() {
        std::thread::yield_now();
    }
    Ok(found)
}

/// `look_politely` with nothing to look for.
pub fn advance_politely() {
    let _ = look_politely::<()>(|| Ok(None));
}

/// Call this after changing, outside of `advance`, something that another thread may be waiting for.
pub fn wake_waiters() {
    runtime::process().doorbell.ring();
}

/// Makes progress until `ready` gives a value.
#[inline]
pub fn wait_until<T>(mut ready: impl FnMut() -> Option<T>) -> T {
    let mut patience = Patience::Polling(0);
    loop {
        if let Some(value) = ready() {
            return value;
        }
        if advance() {
            patience = Patience::Polling(0);
        } else {
            patience.relax();
        }
    }
}

enum Patience {
    /// How many polls have found nothing.
    Polling(u32),
    Yielding {
        since: Instant,
    },
    /// The doorbell is armed. If one more look finds nothing, the thread sleeps.
    Armed {
        epoch: u32,
        nap: Duration,
    },
    Woken {
        epoch: u32,
        nap: Duration,
    },
}

impl Patience {
    fn relax(&mut self) {
        match *self {
            Patience::Polling(polls) if runtime::is_crowded() => {
                *self = if polls < CROWDED_YIELDS && try_yield() { Patience::Polling(polls + 1) } else { Self::arm() };
            }
            Patience::Polling(polls) if polls < SPINS && !LOCAL.is_contended() => *self = Patience::Polling(polls + 1),
            Patience::Polling(_) => *self = Patience::Yielding { since: Instant::now() },
            Patience::Yielding { since } if since.elapsed() < ferry_settings::SPIN_TIME.get() && try_yield() => {}
            Patience::Yielding { .. } => *self = Self::arm(),
            Patience::Armed { epoch, nap } => {
                sleep(epoch, nap);
                *self = Patience::Woken { epoch, nap };
            }
            Patience::Woken { epoch, nap } => *self = Self::arm_again(epoch, nap),
        }
    }

    fn arm() -> Self {
        Patience::Armed { epoch: prepare_to_sleep(), nap: FIRST_NAP }
    }

    /// Naps grow only while nobody rings. Otherwise another thread may have gone back to polling meanwhile, and a
    /// frame can slip past again.
    fn arm_again(last_epoch: u32, last_nap: Duration) -> Self {
        let epoch = prepare_to_sleep();
        Patience::Armed { epoch, nap: if epoch == last_epoch { LONGEST_NAP.min(last_nap * 8) } else { FIRST_NAP } }
    }
}

#[inline(never)]
fn sleep(epoch: u32, nap: Duration) {
    if nap == FIRST_NAP {
        diagnosis::note_activity();
    }
    let process = runtime::process();
    let shortest = NAP_PER_SHARER * (process.locals.len() / process.job.cores.max(1)) as u32;
    process.doorbell.sleep(epoch, if nap == LONGEST_NAP { diagnosis::nap_length(nap) } else { nap.max(shortest) });
}

pub(crate) fn prepare_to_sleep() -> u32 {
    locked(|local| local.engine.wire().prepare_to_sleep())
}
