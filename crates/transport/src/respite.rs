//! A poll of the sockets is a system call, which takes as long as several messages through shared memory. So while those
//! keep coming, most polls leave the sockets out.

use std::time::{Duration, Instant};

/// After a frame from this host, an answer or another frame is likely for so long.
const LIVELY: Duration = Duration::from_micros(2);
/// The longest that the sockets then wait.
const LONGEST: Duration = Duration::from_micros(8);

#[derive(Default)]
pub struct Respite {
    lively_until: Option<Instant>,
    /// `None` once a socket has been written to, since the end of a burst waits for the next poll.
    due_at: Option<Instant>,
}

impl Respite {
    pub fn end(&mut self) {
        self.due_at = None;
    }

    /// For a poll that may have found frames from this host. A rank that gets none never reads the clock.
    #[inline]
    pub fn skips_poll(&mut self, has_local_frames: bool, clock: impl FnOnce() -> Instant) -> bool {
        if !has_local_frames && self.lively_until.is_none() {
            return false;
        }
        let now = clock();
        self.lively_until =
            if has_local_frames { Some(now + LIVELY) } else { self.lively_until.filter(|&end| now < end) };
        let skips = self.lively_until.is_some() && self.due_at.is_some_and(|due| now < due);
        if !skips {
            self.due_at = Some(now + LONGEST);
        }
        skips
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sockets_wait_only_briefly_and_only_beside_local_traffic() {
        let (mut respite, start) = (Respite::default(), Instant::now());
        let polls =
            [(0, false), (1, true), (2, true), (3, false), (8, true), (9, true), (12, false), (13, true), (99, true)];
        let skipped = polls.map(|(at, is_local)| respite.skips_poll(is_local, || start + Duration::from_micros(at)));
        assert_eq!(skipped.map(u8::from), [0, 0, 1, 1, 1, 0, 0, 1, 0]);
        respite.end();
        assert!(!respite.skips_poll(true, || start + Duration::from_micros(100)));
    }
}
