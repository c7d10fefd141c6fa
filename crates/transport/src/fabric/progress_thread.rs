//! The thread that drives the provider while the program's threads compute or sleep, and notices lost peers.
//!
//! It naps between looks. A wait object would slow every message on some providers, and others have none.

use std::time::{Duration, Instant};

use super::frame::FrameType;
use super::{Hub, Shared};

const SHORTEST_NAP: Duration = Duration::from_micros(50);
const LONGEST_NAP: Duration = Duration::from_millis(8);
/// A nap lasts this fraction of the time since the last traffic.
const NAP_SHARE: u32 = 4;
/// Silence is counted in reviews, so a job that was suspended as a whole loses nobody.
const REVIEW_GAP: Duration = Duration::from_millis(250);

/// A peer that does not answer must not use up the send buffers.
const MOST_PROBED: usize = 4;

pub(super) fn attend(shared: &Shared) {
    let (mut nap, mut lively_at) = (SHORTEST_NAP, Instant::now());
    loop {
        std::thread::park_timeout(nap);
        let mut hub = shared.hub();
        if hub.is_unattended {
            return;
        }
        let doorbell = hub.links.owner.doorbell;
        let is_needed = !std::mem::take(&mut hub.was_polled) || doorbell.has_sleepers();
        let moved = is_needed && hub.advance(None);
        hub.review_if_due();
        if std::mem::take(&mut hub.is_lively) {
            lively_at = Instant::now();
        }
        let has_news = moved || !hub.losses.is_empty();
        drop(hub);
        if has_news {
            doorbell.ring();
        }
        nap = if is_needed { lively_at.elapsed() / NAP_SHARE } else { nap * 2 }.clamp(SHORTEST_NAP, LONGEST_NAP);
    }
}

impl Hub {
    /// Asks the peers that owe us news. Not every provider reports a send that fails, and some retry it for ever.
    pub fn review_if_due(&mut self) {
        if self.reviewed_at.elapsed() < REVIEW_GAP {
            return;
        }
        self.reviewed_at = Instant::now();
        let (patience, mut lost, mut silent) = (self.links.owner.patience, Vec::new(), Vec::new());
        for (&peer, link) in self.links.all.iter_mut().filter(|(_, link)| !link.is_gone) {
            // A signal that failed is no loss: its peer may have left in good order.
            if link.outgoing.is_confirmed() && !link.outgoing.is_full() {
                (link.silence, link.fault) = (0, None);
                continue;
            }
            link.silence += 1;
            // One review is allowed for news that is already on its way.
            match &link.fault {
                _ if link.silence == 1 => {}
                Some(cause) => lost.push((peer, cause.to_string())),
                None if REVIEW_GAP * (link.silence - 2) > patience => {
                    lost.push((peer, format!("no receipt for {patience:?} (FERRY_HOST_TIMEOUT)")));
                }
                None => silent.extend((!link.has_backlog() && link.pending < MOST_PROBED).then_some(peer)),
            }
        }
        lost.into_iter().for_each(|(peer, cause)| self.lose(peer, cause));
        silent.into_iter().for_each(|peer| self.signal(peer, FrameType::Probe));
    }
}
