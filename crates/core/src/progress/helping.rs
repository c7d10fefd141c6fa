//! Any thread that waits also moves the other endpoints along, without slowing those that have a thread of their own.
//!
//! It polls those whose lock is biased to it in turn. The others get a visit only when a sweep finds that nobody has
//! polled them since the last one.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64};

use super::task::Runner;
use super::yielding::microseconds;
use super::{Endpoint, Progress};

const POLLS_PER_HELP: u32 = 4;
const POLLS_PER_CLOCK_READING: u32 = 64;
const MICROSECONDS_PER_ROUND: u64 = 20;
/// While calls come faster than rounds, so many in a row do not read the clock, which takes longer than they do.
const UNTIMED_CALLS: u32 = 7;
const MICROSECONDS_PER_SWEEP: u64 = 200;
/// An endpoint that had nothing to do may have got a backlog since, which shows only under its lock.
const SWEEPS_PER_ROUTINE_VISIT: u32 = 32;

#[derive(Default)]
#[repr(align(128))]
pub(super) struct Sweeps {
    next: AtomicU64,
    count: AtomicU32,
}

/// What the last sweep found of an endpoint.
#[derive(Default)]
#[repr(align(128))]
pub(super) struct Neglect {
    beats: AtomicU32,
    /// It had nothing to send, and any new frame is announced.
    is_parked: AtomicBool,
}

impl Endpoint {
    #[inline(never)]
    pub(super) fn help_others(&self, beats: u32) -> bool {
        let (progress, mut moved) = (self.progress, false);
        let others = progress.endpoints_in_use().without(self.alone());
        let mut help = |other: &Endpoint| moved |= other.local.is_own() && other.poll(Runner::Program);
        // In a crowd, each poll costs a context switch.
        if progress.is_crowded() {
            others.iter().for_each(help);
        } else if beats.is_multiple_of(POLLS_PER_HELP) {
            others.iter().nth((beats / POLLS_PER_HELP % others.bits.count_ones()) as usize).map(&mut help);
        }
        // Tasks that belong to no communicator run there.
        let first = progress.first_endpoint();
        moved |= first.local.is_own() && first.executor.has_woken(Runner::Program) && first.poll(Runner::Program);
        moved | ((progress.is_crowded() || beats.is_multiple_of(POLLS_PER_CLOCK_READING)) && progress.sweep())
    }

    /// For a call that found nothing and does not wait. A program may compute long between such calls.
    #[inline(never)]
    pub(super) fn help_all_if_due(&self) {
        if let Some(left) = self.attention.untimed_calls.load(Relaxed).checked_sub(1) {
            return self.attention.untimed_calls.store(left, Relaxed);
        }
        let now = microseconds();
        if now < self.attention.next_round.load(Relaxed) {
            self.attention.untimed_calls.store(UNTIMED_CALLS, Relaxed);
        } else {
            let pause = if self.help_all() { 0 } else { MICROSECONDS_PER_ROUND };
            self.attention.next_round.store(now + pause, Relaxed);
        }
    }

    /// Returns whether anything happened.
    pub(super) fn help_all(&self) -> bool {
        let others = self.progress.endpoints_in_use().without(self.alone()).filter(|other| other.local.is_own());
        others.iter().fold(self.progress.sweep(), |moved, other| other.poll(Runner::Program) | moved)
    }

    /// Runs `work`, which may take the lock, and leaves the lock's bias to the thread that had it.
    pub(crate) fn visit<R>(&self, work: impl FnOnce() -> R) -> R {
        if self.local.is_own() {
            return work();
        }
        let (standing, result) = (self.local.standing(), work());
        self.local.hand_back(standing);
        result
    }

    fn tend_if_neglected(&self, is_routine: bool) -> bool {
        let (beats, Neglect { is_parked, .. }) = (self.beats(), &self.neglect);
        if self.neglect.beats.swap(beats, Relaxed) != beats {
            is_parked.store(false, Relaxed);
            return false;
        }
        let has_work = self.announcements.any() || self.executor.has_woken(Runner::Program);
        let moved = (has_work || is_routine || !is_parked.load(Relaxed)) && self.visit(|| self.park());
        if moved {
            // More tends to follow, and should not wait for the next sweep.
            self.local.adopt();
        }
        moved
    }

    fn park(&self) -> bool {
        self.lock().stop_watching(None);
        let moved = self.poll(Runner::Program);
        let engine = &mut self.lock().engine;
        self.neglect.is_parked.store(!moved && !engine.has_backlog() && !engine.wire().has_network(), Relaxed);
        moved
    }
}

impl Progress {
    /// Does nothing if any thread has swept of late.
    pub(super) fn sweep(&'static self) -> bool {
        let (now, due) = (microseconds(), self.sweeps.next.load(Relaxed));
        if now < due || self.sweeps.next.compare_exchange(due, now + MICROSECONDS_PER_SWEEP, Relaxed, Relaxed).is_err()
        {
            return false;
        }
        let is_routine = self.sweeps.count.fetch_add(1, Relaxed).is_multiple_of(SWEEPS_PER_ROUTINE_VISIT);
        let foreign = self.endpoints_in_use().filter(|endpoint| !endpoint.local.is_own());
        foreign.iter().fold(false, |moved, endpoint| endpoint.tend_if_neglected(is_routine) | moved)
    }
}
