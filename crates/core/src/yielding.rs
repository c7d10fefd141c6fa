//! Yielding the core, for as long as that is cheap.
//!
//! Among ranks that wait for each other, a yield comes back in microseconds. Beside a process that computes, it gives
//! away a whole time slice, whereas a sleeper that is woken runs at once. So a slow yield stops yielding for a while.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use crate::runtime;

/// All times are in microseconds.
const SLOW: u64 = 1000;
const SHORTEST_PAUSE: u64 = 2000;
const LONGEST_PAUSE: u64 = 500_000;
const HOMING_INTERVAL: u64 = 50_000;
/// So many quick yields in a row show that nothing else wants the core. Any machine has a slow one now and then.
const ALL_CLEAR: u64 = 16;

static RESUME_AT: AtomicU64 = AtomicU64::new(0);
static PAUSE: AtomicU64 = AtomicU64::new(0);
static QUICK_YIELDS: AtomicU64 = AtomicU64::new(0);
static NEXT_HOMING: AtomicU64 = AtomicU64::new(0);

/// Returns false if the caller had better sleep.
pub fn try_yield() -> bool {
    let (before, resume_at) = (now(), RESUME_AT.load(Relaxed));
    if before < resume_at {
        return false;
    }
    if before > NEXT_HOMING.load(Relaxed) {
        go_home(before);
        return true;
    }
    std::thread::yield_now();
    let after = now();
    if after - before > SLOW {
        let pause = next_pause(PAUSE.load(Relaxed), QUICK_YIELDS.swap(0, Relaxed));
        PAUSE.store(pause, Relaxed);
        RESUME_AT.store(after + pause, Relaxed);
    } else {
        QUICK_YIELDS.store(QUICK_YIELDS.load(Relaxed) + 1, Relaxed);
    }
    true
}

/// After a slow yield, with so many quick ones since the last pause.
fn next_pause(last: u64, quick_yields: u64) -> u64 {
    if quick_yields < ALL_CLEAR { (4 * last).clamp(SHORTEST_PAUSE, LONGEST_PAUSE) } else { SHORTEST_PAUSE }
}

/// Where ranks share cores, neighbours do best on the same one, whose cache then holds their messages. Ranks are not
/// bound, so that the kernel can still even out unequal work; one that waits just returns now and then.
#[cold]
fn go_home(now: u64) {
    NEXT_HOMING.store(now + HOMING_INTERVAL, Relaxed);
    let process = runtime::process();
    if let Some(slot) =
        process.locals.iter().position(|&rank| rank == process.job.rank).filter(|_| runtime::job_is_crowded())
    {
        ferry_os::topology::move_to_share(slot, process.locals.len());
    }
}

fn now() -> u64 {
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
