//! What keeps this job connected to others.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use ferry_engine::Peer;

use super::Process;
use crate::sync::Mutex;

/// A communicator's hold on its members of other jobs. While any holds one, its death concerns this job.
pub struct Ties {
    process: &'static Process,
    guests: Mutex<Vec<Peer>>,
    is_ending: AtomicBool,
    /// All members agree on this.
    pub crowded: bool,
}

impl Ties {
    #[inline]
    pub fn of<I: Iterator<Item = Peer>>(process: &'static Process, members: impl Fn() -> I) -> Option<Box<Ties>> {
        let streams = process.streams.get().filter(|_| process.admits_guests())?;
        let guests: Vec<_> = members().filter(|&peer| process.is_guest(peer)).collect();
        let cores =
            guests.iter().filter_map(|&peer| Some(process.guest(peer)?.home.cores)).min()?.min(process.home.cores);
        let cores = ferry_os::pretence::cpus_or(cores);
        // Jobs that span hosts may differ on who shares one.
        let is_one_host =
            !process.is_open() && guests.iter().filter_map(|&peer| process.guest(peer)).all(|card| !card.home.is_open);
        process.count_guests(streams.tie(&guests), 0);
        process.count_tie(true);
        Some(Box::new(Ties {
            process,
            guests: Mutex::new(guests),
            is_ending: false.into(),
            crowded: members().count() > cores && is_one_host,
        }))
    }

    /// Call before the last barrier, so that the launcher has heard from all members before any leaves it.
    pub fn announce_end(&self) {
        if !self.is_ending.swap(true, Relaxed) {
            self.process.count_tie(false);
        }
    }

    /// With `hang_up`, the connections that no other communicator needs are closed.
    pub fn cut(&self, hang_up: bool) {
        self.announce_end();
        let guests = std::mem::take(&mut *self.guests.lock());
        self.process.streams.get().inspect(|streams| self.process.count_guests(0, streams.untie(&guests, hang_up)));
    }
}

impl Drop for Ties {
    fn drop(&mut self) {
        self.cut(false);
    }
}
