//! Waiting: spin, then yield, then sleep. No thread waits while it holds a lock.

use std::ops::ControlFlow;
use std::pin::pin;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, Poll, Waker};
use std::time::{Duration, Instant};

use super::task::Runner;
use super::yielding::microseconds;
use super::{Endpoint, Endpoints, Progress};

/// Polls before the first yield: some tens of microseconds.
const SPINS: u32 = 2000;
/// The same while another thread wants the lock: about as long as yielding and getting the core back would take.
const CONTENDED_SPINS: u32 = 100;
const CROWDED_YIELDS: u32 = 48;
/// Short, since a frame can slip past the doorbell just as the first nap begins.
const FIRST_NAP: Duration = Duration::from_millis(1);
/// Where ranks share a core, a nap lasts at least this long for each, or all would wake while they await their turns.
/// That costs more than the rare frame that slips past and waits as long.
const NAP_PER_SHARER: Duration = Duration::from_micros(100);
const LONGEST_NAP: Duration = Duration::from_millis(500);

impl Progress {
    /// Makes progress until `look` gives a value. Until then it gives the endpoints that the value depends on.
    #[inline(always)]
    pub fn wait<T>(&self, mut look: impl FnMut() -> ControlFlow<T, Endpoints>) -> T {
        let mut patience = Patience::Polling(0);
        loop {
            match look() {
                ControlFlow::Break(value) => return value,
                ControlFlow::Continue(endpoints) => _ = patience.step(endpoints),
            }
        }
    }

    /// For what may depend on any endpoint.
    pub fn wait_until<T>(&'static self, mut ready: impl FnMut() -> Option<T>) -> T {
        self.wait(|| ready().map_or(ControlFlow::Continue(self.endpoints_in_use()), ControlFlow::Break))
    }
}

impl Endpoint {
    /// Makes progress until `ready` gives a value.
    #[inline(always)]
    pub fn wait_until<T>(&self, mut ready: impl FnMut() -> Option<T>) -> T {
        self.progress.wait(|| ready().map_or(ControlFlow::Continue(self.alone()), ControlFlow::Break))
    }

    /// Polls an operation of several steps in place.
    #[inline]
    pub fn block_on<F: Future>(&self, future: F) -> F::Output {
        let mut future = pin!(future);
        self.wait_until(|| match future.as_mut().poll(&mut Context::from_waker(Waker::noop())) {
            Poll::Ready(output) => Some(output),
            Poll::Pending => None,
        })
    }
}

pub(super) enum Patience {
    /// How many polls have found nothing.
    Polling(u32),
    Yielding {
        since: Instant,
    },
    /// The doorbell is armed. If one more look finds nothing, the thread sleeps.
    Armed(Sleep),
    Woken(Sleep),
}

#[derive(Clone, Copy)]
pub(super) struct Sleep {
    epoch: u32,
    nap: Duration,
    /// When the latest first nap began.
    since: Instant,
    /// Those whose frames ring the doorbell: all but those that other threads are using.
    armed: Endpoints,
    foreign_beats: u32,
}

impl Patience {
    /// Returns whether there has been traffic.
    #[inline(never)]
    pub fn step(&mut self, own: Endpoints) -> bool {
        let was_rung = matches!(self, Patience::Woken(sleep) if !own.progress.doorbell.is_armed_for(sleep.epoch));
        let moved = match self {
            Patience::Polling(_) | Patience::Yielding { .. } => own.advance() || own.poll_handlers(),
            Patience::Armed(sleep) | Patience::Woken(sleep) => sleep.poll(own),
        };
        if moved {
            *self = Patience::Polling(0)
        } else {
            self.relax(own)
        }
        moved || was_rung
    }

    #[inline(always)]
    fn relax(&mut self, own: Endpoints) {
        let (progress, home) = (own.progress, own.progress.endpoint(own.bits.trailing_zeros() as usize));
        let try_yield = || home.attention.yielding.try_yield(progress);
        let spins = || if home.local.is_contended() { CONTENDED_SPINS } else { SPINS };
        *self = match *self {
            Patience::Polling(polls) if progress.is_crowded() => match polls < CROWDED_YIELDS && try_yield() {
                true => Patience::Polling(polls + 1),
                false => Patience::Armed(Sleep::arm(own, None)),
            },
            Patience::Polling(polls) if polls < spins() && progress.errands.load(Relaxed) == 0 => {
                Patience::Polling(polls + 1)
            }
            Patience::Polling(_) => Patience::Yielding { since: Instant::now() },
            Patience::Yielding { since } if since.elapsed() < ferry_settings::SPIN_TIME.get() && try_yield() => return,
            Patience::Yielding { .. } => Patience::Armed(Sleep::arm(own, None)),
            Patience::Armed(sleep) => Patience::Woken(sleep.nap()),
            Patience::Woken(sleep) => Patience::Armed(Sleep::arm(own, Some(sleep))),
        }
    }
}

impl Endpoints {
    /// A rank that shares its core would watch lines to no avail.
    #[inline(always)]
    fn poll_handlers(self) -> bool {
        !self.progress.is_crowded() && self.iter().any(|endpoint| endpoint.lock().engine.poll_handlers())
    }
}

impl Sleep {
    /// Naps grow only while nobody rings, and no other thread polls. Otherwise a frame can slip past again.
    #[inline(never)]
    fn arm(own: Endpoints, last: Option<Sleep>) -> Self {
        let (epoch, all) = (own.progress.doorbell.arm(), own.progress.endpoints_in_use());
        let foreign = all.without(own).filter(|endpoint| !endpoint.local.is_own());
        let foreign_beats = foreign.beats();
        let quiet = last.filter(|last| last.foreign_beats == foreign_beats);
        let armed = if quiet.is_some() { all } else { all.without(foreign) };
        armed.iter().for_each(|it| Self::reach(own, it, || it.lock().stop_watching(Some(epoch))));
        match quiet.filter(|last| last.epoch == epoch && last.armed.bits == armed.bits) {
            Some(last) => Self { nap: LONGEST_NAP.min(last.nap * 8), ..last },
            None => Self { epoch, nap: FIRST_NAP, since: Instant::now(), armed, foreign_beats },
        }
    }

    fn reach<R>(own: Endpoints, endpoint: &Endpoint, work: impl FnOnce() -> R) -> R {
        if own.bits & endpoint.bit() != 0 { work() } else { endpoint.visit(work) }
    }

    #[inline(never)]
    fn poll(self, own: Endpoints) -> bool {
        let poll = |moved, it: &Endpoint| Self::reach(own, it, || it.poll(Runner::Program)) | moved;
        self.armed.iter().fold(false, poll)
            | (self.armed.bits != own.progress.endpoints_in_use().bits && own.progress.sweep())
    }

    #[inline(never)]
    fn nap(self) -> Self {
        let progress @ Progress { observer, doorbell, .. } = self.armed.progress;
        if self.nap == FIRST_NAP {
            observer.note_activity();
        }
        let shortest = NAP_PER_SHARER * progress.ranks_per_core() as u32;
        let is_long = self.nap == LONGEST_NAP;
        let nap = if is_long { observer.nap_length(self.nap, self.since.elapsed()) } else { self.nap.max(shortest) };
        progress.idle_from(microseconds(), || doorbell.sleep(self.epoch, nap));
        self
    }
}
