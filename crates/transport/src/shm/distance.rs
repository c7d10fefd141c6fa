//! Whether a receiver's core shares a cache with ours.
//!
//! If it does not, a long payload gets there twice as fast through memory as from cache to cache. The kernel's
//! topology cannot say: ranks may be unbound, and a virtual machine's cores move. So the sender times a cache miss.

use std::time::{Duration, Instant};

/// A line comes from a core with the same last-level cache in 20 to 40 ns, and from any other in 100 or more.
const DISTANT_MISS: Duration = Duration::from_nanos(65);
/// Slow misses in a row that prove distance. One alone may be an interrupt, while a fast one cannot be chance.
const PROOF: u8 = 3;
/// Keeps the cost of the probes under 1%.
const BYTES_BETWEEN_PROBES: u32 = 256 << 10;
/// Shorter payloads take one miss either way, and memory's is longer.
const SHORTEST_UNCACHED: usize = 3 << 10;

#[derive(Default)]
pub struct Distance {
    bytes_to_probe: u32,
    slow_misses: u8,
}

impl Distance {
    /// Call it for each long payload. `miss` reads a line of the receiver's, and tells whether that was newly written.
    #[inline]
    pub fn favours_memory(&mut self, len: usize, miss: impl FnOnce() -> bool) -> bool {
        if len < SHORTEST_UNCACHED || !ferry_datatype::has_uncached_stores() {
            return false;
        }
        self.bytes_to_probe = self.bytes_to_probe.saturating_sub(len.try_into().unwrap_or(u32::MAX));
        if self.bytes_to_probe == 0 {
            self.note(time_miss(miss));
        }
        self.slow_misses == PROOF
    }

    fn note(&mut self, miss: Option<Duration>) {
        let Some(miss) = miss else { return };
        self.slow_misses = if miss < DISTANT_MISS { 0 } else { PROOF.min(self.slow_misses + 1) };
        let is_in_doubt = (1..PROOF).contains(&self.slow_misses);
        self.bytes_to_probe = if is_in_doubt { 0 } else { BYTES_BETWEEN_PROBES };
    }
}

/// `None` if it was no miss.
#[inline(never)]
fn time_miss(miss: impl FnOnce() -> bool) -> Option<Duration> {
    // The first reading only warms the clock's code and data up.
    let [_, before, start] = [(); 3].map(|()| Instant::now());
    let has_missed = miss();
    let end = Instant::now();
    has_missed.then(|| (end - start).saturating_sub(start - before))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_slow_misses_in_a_row_prove_distance() {
        let (mut distance, fast, slow) = (Distance::default(), Some(DISTANT_MISS / 2), Some(DISTANT_MISS * 2));
        let verdicts = [slow, slow, fast, slow, None, slow, slow, slow, None, fast].map(|miss| {
            distance.note(miss);
            u8::from(distance.slow_misses == PROOF)
        });
        assert_eq!(verdicts, [0, 0, 0, 0, 0, 0, 1, 1, 1, 0]);
    }
}
