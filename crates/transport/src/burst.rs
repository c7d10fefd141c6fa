//! Telling a lone message, which goes at once, from those of a burst, which are worth gathering.

use std::time::{Duration, Instant};

/// Sends this close together, with no poll between, are a burst.
const GAP: Duration = Duration::from_micros(5);
/// The longest that the end of a burst stays behind. A steady sender is interrupted this often.
pub const LONGEST_DELAY: Duration = Duration::from_micros(500);

/// The latest sends to one peer.
#[derive(Default)]
pub struct Burst {
    /// The number of polls at the last one, and its time.
    last: Option<(u64, Instant)>,
    length: u32,
}

impl Burst {
    /// Counts a send, and tells how many of its burst came before it.
    pub fn join(&mut self, polls: u64) -> u32 {
        let now = Instant::now();
        let follows = self.last.replace((polls, now)).is_some_and(|(then, at)| then == polls && now - at < GAP);
        self.length = if follows { self.length.saturating_add(1) } else { 0 };
        self.length
    }

    /// The time that went into writing is no gap.
    pub fn note_write(&mut self) {
        self.last.iter_mut().for_each(|(_, at)| *at = Instant::now());
    }
}
