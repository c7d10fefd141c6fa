//! Waiting for the last frames of a dead peer, which the news of its death may have overtaken.

use std::time::Duration;

/// Counted in polls, so that a process that gets no core for a while gives up no sooner.
const QUIET_POLLS: u32 = 40;
const PAUSE: Duration = Duration::from_micros(500);

#[derive(Default)]
pub struct Parting {
    quiet_polls: u32,
}

impl Parting {
    pub fn note_arrival(&mut self) {
        self.quiet_polls = 0;
    }

    /// Call between polls. The pause is also for a provider's own thread, which may need the core.
    pub fn is_over(&mut self) -> bool {
        if self.quiet_polls > 0 {
            std::thread::sleep(PAUSE);
        }
        self.quiet_polls += 1;
        self.quiet_polls > QUIET_POLLS
    }
}
