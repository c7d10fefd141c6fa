//! An endpoint: an engine with its own lock, rings, requests and tasks. Two endpoints share no cache line that they write.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicU64};

use ferry_engine::Peer;
use ferry_os::{BiasedLock, Guard};
use ferry_transport::{Announcements, Transport};

use super::flags::Flags;
use super::helping::Neglect;
use super::task::{Executor, Runner};
use super::turns::Turns;
use super::yielding::Yielding;
use super::{Endpoints, Progress, Slot};

pub(crate) type Engine = ferry_engine::Engine<Transport, Slot>;

pub struct Endpoint {
    pub(super) local: BiasedLock<Local>,
    pub progress: &'static Progress,
    pub(crate) number: usize,
    pub(super) announcements: Announcements,
    pub(super) executor: Executor,
    pub(super) flags: Flags,
    pub(super) attention: Attention,
    pub(super) neglect: Neglect,
    pub(super) turns: Turns,
}

/// What the threads that use the endpoint write outside its lock.
#[derive(Default)]
#[repr(align(128))]
pub(super) struct Attention {
    /// Changes for as long as one of them makes progress on it.
    beats: AtomicU32,
    pub yielding: Yielding,
    /// When all other endpoints are next helped.
    pub next_round: AtomicU64,
    pub untimed_calls: AtomicU32,
}

/// All that an endpoint's lock guards.
pub(crate) struct Local {
    pub engine: Engine,
    /// How many entries of the failure log the engine has been told of.
    pub deaths_seen: usize,
    /// For each run of the engine's slots: the first index of its request handles, once it has any.
    pub request_indices: Vec<Option<usize>>,
}

impl Local {
    /// See [`Transport::stop_watching`].
    pub(super) fn stop_watching(&mut self, epoch: Option<u32>) {
        self.engine.take_in_probed();
        self.engine.wire().stop_watching(epoch);
    }

    #[inline(always)]
    pub fn next_death(&mut self) -> Option<Peer> {
        let wire = self.engine.wire();
        wire.failure_log()?.nth(self.deaths_seen).map(|rank| Peer(rank as u32)).or_else(|| wire.dead_guest())
    }
}

impl Endpoint {
    pub(super) fn new(
        progress: &'static Progress,
        number: usize,
        engine: Engine,
        announcements: Announcements,
    ) -> Self {
        let (executor, flags, attention, neglect, turns) = Default::default();
        let local = BiasedLock::new(Local { engine, deaths_seen: 0, request_indices: Vec::new() });
        Self { local, progress, number, announcements, executor, flags, attention, neglect, turns }
    }

    /// Its holder must not wait, call the program back, or drop a [`super::Transfer`].
    #[inline(always)]
    pub(crate) fn lock(&self) -> Guard<'_, Local> {
        self.local.lock()
    }

    #[inline(always)]
    pub(super) fn bit(&self) -> u64 {
        1 << self.number
    }

    #[inline(always)]
    pub fn alone(&self) -> Endpoints {
        Endpoints { progress: self.progress, bits: self.bit() }
    }

    #[inline(always)]
    pub(super) fn beats(&self) -> u32 {
        self.attention.beats.load(Relaxed)
    }

    /// Moves messages and tasks along, without waiting. Returns whether anything happened.
    #[inline(never)]
    pub fn advance(&self) -> bool {
        self.advance_and(|_| ()).0
    }

    /// Also calls `look` while it has the lock.
    #[inline(always)]
    pub(crate) fn advance_and<R>(&self, look: impl FnOnce(&mut Local) -> R) -> (bool, R) {
        let beats = self.beats().wrapping_add(1);
        self.attention.beats.store(beats, Relaxed);
        let (moved, found) = self.poll_and(Runner::Program, look);
        (moved | (self.progress.doorbell.channels_in_use() != 0 && self.help_others(beats)), found)
    }

    /// `advance` for a thread that does not count as attending to this endpoint.
    #[inline(never)]
    pub(super) fn poll(&self, runner: Runner) -> bool {
        self.poll_and(runner, |_| ()).0
    }

    #[inline(always)]
    fn poll_and<R>(&self, runner: Runner, look: impl FnOnce(&mut Local) -> R) -> (bool, R) {
        let mut local = self.lock();
        let moved = local.engine.progress();
        let has_news = local.engine.has_revocations() || local.next_death().is_some();
        // The lock orders `moved` against a thread that goes to sleep. Tasks run outside it, and need the ring's fence.
        let (must_wake, found) = (moved && local.engine.wire().is_armed(), look(&mut local));
        drop(local);
        if has_news | must_wake | self.executor.has_woken(runner) | self.flags.are_awaited() {
            return (self.follow_up(runner, has_news, must_wake) | moved, found);
        }
        (moved, found)
    }

    #[inline(never)]
    fn follow_up(&self, runner: Runner, has_news: bool, must_wake: bool) -> bool {
        if has_news {
            self.progress.on_failure.get().inspect(|attend| attend());
        }
        if self.flags.are_awaited() {
            self.flags.look(self.progress, false);
        }
        let ran = self.executor.run_woken(runner) | has_news;
        if ran || must_wake {
            self.progress.wake_waiters();
        }
        ran
    }

    /// Whether spinning would keep a core or the lock from another rank or thread.
    #[inline(always)]
    pub(crate) fn must_share(&self) -> bool {
        self.progress.is_crowded() | self.local.is_contended()
    }

    /// For routines that programs call in a loop, such as `MPI_Test`, after a call in which nothing happened.
    #[inline(always)]
    pub(crate) fn let_others_run(&self) {
        if self.progress.doorbell.channels_in_use() != 0 {
            self.help_all_if_due();
        }
        if self.must_share() {
            self.progress.yield_core();
        }
    }

    /// `advance`, and `let_others_run` if nothing happened.
    pub fn advance_politely(&self) -> bool {
        let moved = self.advance();
        if !moved {
            self.let_others_run();
        }
        moved
    }
}

impl Endpoints {
    #[inline(always)]
    pub fn advance(self) -> bool {
        self.iter().fold(false, |moved, endpoint| endpoint.advance() | moved)
    }

    /// Changes for as long as a thread makes progress on any of them.
    pub(super) fn beats(self) -> u32 {
        self.iter().map(Endpoint::beats).fold(0, u32::wrapping_add)
    }

    /// See [`Endpoint::let_others_run`].
    pub fn let_others_run(self) {
        self.iter().take(1).for_each(Endpoint::let_others_run);
    }
}
