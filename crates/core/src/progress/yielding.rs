//! Yielding the core, for as long as that is cheap.
//!
//! Among ranks that wait for each other, a yield comes back in microseconds. Beside a process that computes, it gives
//! away a whole time slice, whereas a sleeper that is woken runs at once. So a slow yield stops yielding for a while.
//! That is not so if the time went to the job's own ranks, since their next exchanges would then be ten times slower.

use std::ops::Range;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use super::Progress;

/// All times are in microseconds.
const SLOW: u64 = 1000;
/// A yield also lasts while each rank that shares the core takes its turn.
const TURN: u64 = 100;
const SHORTEST_PAUSE: u64 = 2000;
const LONGEST_PAUSE: u64 = 500_000;
/// The last rank may never start MPI.
pub(super) const LONGEST_LAUNCH: u64 = 500_000;
const LONGEST_SPELL: u64 = 50_000;
const HOMING_INTERVAL: u64 = 50_000;
/// So many quick yields in a row show that nothing else wants the core. Any machine has a slow one now and then.
const ALL_CLEAR: u64 = 16;

#[derive(Default)]
pub(super) struct Yielding {
    resume_at: AtomicU64,
    pause: AtomicU64,
    quick_yields: AtomicU64,
    next_homing: AtomicU64,
}

impl Yielding {
    /// Returns false if the caller had better sleep.
    pub fn try_yield(&self, progress: &Progress) -> bool {
        let before = microseconds();
        if before < self.resume_at.load(Relaxed) || before < progress.launch_ends_by && progress.is_launching() {
            return false;
        }
        if before > self.next_homing.load(Relaxed) {
            self.next_homing.store(before + HOMING_INTERVAL, Relaxed);
            go_home(progress);
            return true;
        }
        let after = progress.idle_from(before, std::thread::yield_now);
        if after - before <= SLOW.max(TURN * progress.ranks_per_core() as u64) {
            self.quick_yields.store(self.quick_yields.load(Relaxed) + 1, Relaxed);
        } else if !progress.ranks_have_worked(before..after) {
            let pause = next_pause(self.pause.load(Relaxed), self.quick_yields.swap(0, Relaxed));
            self.pause.store(pause, Relaxed);
            self.resume_at.store(after + pause, Relaxed);
        }
        true
    }
}

impl Progress {
    /// Whether ranks that need this core are still to start. Launchers start them in order.
    fn is_launching(&self) -> bool {
        self.shares_cores() && !self.host.doorbell_of(self.locals.len() - 1).is_claimed()
    }

    /// For a routine that programs call in a loop, and that must not sleep.
    #[inline(never)]
    pub(super) fn yield_core(&self) {
        self.idle_from(microseconds(), std::thread::yield_now);
    }

    /// Gives up the core, and tells the ranks that share it. Returns the time afterwards.
    #[inline(always)]
    pub(super) fn idle_from(&self, before: u64, give_up: impl FnOnce()) -> u64 {
        let work = self.shares_cores().then(|| self.doorbell.work());
        if let Some(work) = work {
            let since = work.since.load(Relaxed);
            if (1..before.saturating_sub(TURN)).contains(&since) {
                self.note_spell(since..before);
            }
            work.since.store(0, Relaxed);
        }
        give_up();
        let after = microseconds();
        work.inspect(|work| work.since.store(after, Relaxed));
        after
    }

    #[inline(never)]
    fn note_spell(&self, spell: Range<u64>) {
        let (work, used) = (self.doorbell.work(), ferry_os::processor_time().as_micros() as u64);
        let fair_share = (spell.end - spell.start) / (self.ranks_per_core() as u64 + 1);
        work.computes.store((used.saturating_sub(work.used.swap(used, Relaxed)) > fair_share / 2).into(), Relaxed);
        work.until.store(spell.end, Relaxed);
    }

    /// Whether any that may share this core has taken a long turn in that time. One that is still away is taken to do
    /// what it did last time, for a while.
    #[cold]
    fn ranks_have_worked(&self, during: Range<u64>) -> bool {
        let recent = during.start.saturating_sub(LONGEST_SPELL).max(1)..during.end - TURN;
        (0..self.locals.len()).map(|slot| self.host.doorbell_of(slot).work()).any(|work| {
            work.computes.load(Relaxed) != 0
                && (work.until.load(Relaxed) > during.start || recent.contains(&work.since.load(Relaxed)))
        })
    }
}

/// After a slow yield, with so many quick ones since the last pause.
fn next_pause(last: u64, quick_yields: u64) -> u64 {
    if quick_yields < ALL_CLEAR { (4 * last).clamp(SHORTEST_PAUSE, LONGEST_PAUSE) } else { SHORTEST_PAUSE }
}

/// Where ranks share cores, neighbours do best on the same one, whose cache then holds their messages. Ranks are not
/// bound, so that the kernel can still even out unequal work; one that waits just returns now and then. Only a node
/// with more ranks than cores comes here, and the more cores it has, the more the kernel scatters neighbours.
#[cold]
fn go_home(progress: &Progress) {
    if let (Ok(slot), true) = (progress.locals.binary_search(&progress.job.rank), progress.shares_cores()) {
        ferry_os::topology::move_to_share(slot, progress.locals.len());
    }
}

pub(super) fn microseconds() -> u64 {
    (ferry_os::monotonic_seconds() * 1e6) as u64
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pauses_grow_only_while_yields_stay_slow() {
        let mut pause = 0;
        let milliseconds = [0, 1, 0, 3, 0, 0, 1000, 0].map(|quick_yields| {
            pause = next_pause(pause, quick_yields);
            pause / 1000
        });
        assert_eq!(milliseconds, [2, 8, 32, 128, 500, 500, 2, 8]);
    }
}
