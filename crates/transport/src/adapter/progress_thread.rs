//! The thread that drives the library while the program's threads compute or sleep, and notices lost peers.
//!
//! It naps between looks. A wait object would slow every message on some providers, and others have none.

use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use super::frame::Purpose;
use super::link::Standing;
use super::{Hub, Shared};
use crate::burst;

const SHORTEST_NAP: Duration = Duration::from_micros(50);
const LONGEST_NAP: Duration = Duration::from_millis(8);
/// A nap lasts this fraction of the time since the last traffic.
const NAP_SHARE: u32 = 4;
/// Silence is counted in reviews, so a job that was suspended as a whole loses nobody.
const REVIEW_GAP: Duration = Duration::from_millis(250);
/// A hello gets this fraction of the time that a frame does.
const TRIAL_SHARE: u32 = 3;

/// A peer that does not answer must not use up the send buffers.
const MOST_PROBED: usize = 4;

pub(super) fn attend(shared: &Shared) {
    let (mut nap, mut lively_at, mut polls) = (SHORTEST_NAP, Instant::now(), 0);
    let doorbell = shared.hub().links.owner.doorbell;
    loop {
        std::thread::park_timeout(if shared.is_summoned.load(Relaxed) { nap.min(burst::LONGEST_DELAY) } else { nap });
        // To queue for the lock would slow a thread that polls.
        let Some(mut hub) = shared.hub.try_lock().ok().or_else(|| doorbell.has_sleepers().then(|| shared.hub())) else {
            nap = LONGEST_NAP.min(nap * 2);
            continue;
        };
        if hub.is_unattended {
            return;
        }
        let is_needed = std::mem::replace(&mut polls, hub.polls) == hub.polls || doorbell.has_sleepers();
        let has_gathered = std::mem::take(&mut hub.has_gathered);
        shared.is_summoned.store(has_gathered, Relaxed);
        let moved = (is_needed || has_gathered) && hub.advance(None);
        hub.review_if_due();
        if std::mem::take(&mut hub.is_lively) {
            lively_at = Instant::now();
        }
        let has_news = moved || !hub.troubles.is_empty();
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
        let (longest, mut lost, mut silent) = (self.links.owner.patience, Vec::new(), Vec::new());
        for (&peer, link) in self.links.all.iter_mut().filter(|(_, link)| !link.is_gone) {
            // A signal that failed is no loss: its peer may have left in good order.
            if !link.owes_news() {
                (link.silence, link.fault) = (0, None);
                continue;
            }
            link.silence += 1;
            let is_on_trial = link.standing == Standing::OnTrial;
            let patience = if is_on_trial { longest / TRIAL_SHARE } else { longest };
            // One review is allowed for news that is already on its way.
            match &link.fault {
                _ if link.silence == 1 => {}
                Some(cause) => lost.push((peer, cause.to_string())),
                None if REVIEW_GAP * (link.silence - 2) > patience => {
                    lost.push((peer, format!("no receipt for {patience:.0?} (FERRY_HOST_TIMEOUT)")));
                }
                None if is_on_trial || link.has_backlog() || link.pending >= MOST_PROBED => {}
                None => silent.push(peer),
            }
        }
        lost.into_iter().for_each(|(peer, cause)| self.give_up(peer, cause));
        silent.into_iter().for_each(|peer| self.signal(peer, Purpose::Probe));
    }
}
