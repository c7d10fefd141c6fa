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
    polls: u64,
    at: Option<Instant>,
    length: u32,
}

impl Burst {
    /// Counts a send, and tells how many of its burst came before it.
    pub fn join(&mut self, polls: u64) -> u32 {
        // A lone message does not wait for the clock.
        let now = (std::mem::replace(&mut self.polls, polls) == polls).then(Instant::now);
        let follows = std::mem::replace(&mut self.at, now).zip(now).is_some_and(|(then, now)| now - then < GAP);
        self.length = if follows { self.length.saturating_add(1) } else { 0 };
        self.length
    }

    /// Must follow the first send of a burst. The time that goes into writing is no gap.
    pub fn note_write(&mut self) {
        self.at = Some(Instant::now());
    }
}
