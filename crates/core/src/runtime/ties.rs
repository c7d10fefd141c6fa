//! What keeps this job connected to others.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use ferry_engine::Peer;

use super::connections::{STREAMS, admits_guests};
use super::peers::{HOME, guest, is_guest, is_open};
use super::process::{count_guests, process};
use crate::group::Group;
use crate::sync::Mutex;

/// A communicator's hold on its members of other jobs. While any holds one, its death concerns this job.
pub struct Ties {
    guests: Mutex<Vec<Peer>>,
    is_ending: AtomicBool,
    /// All members agree on this.
    pub crowded: bool,
}

impl Ties {
    #[inline]
    pub fn of(group: &Group, remote: Option<&Group>) -> Option<Box<Ties>> {
        let streams = STREAMS.get().filter(|_| admits_guests())?;
        let members = || [Some(group), remote].into_iter().flatten().flat_map(Group::peers);
        let guests: Vec<_> = members().filter(|&peer| is_guest(peer)).collect();
        let cores = guests.iter().filter_map(|&peer| Some(guest(peer)?.home.cores)).min()?.min(HOME.cores);
        let cores = ferry_os::pretence::cpus_or(cores);
        // Jobs that span hosts may differ on who shares one.
        let is_one_host = !is_open() && guests.iter().filter_map(|&peer| guest(peer)).all(|card| !card.home.is_open);
        count_guests(streams.tie(&guests), 0);
        process().count_tie(true);
        Some(Box::new(Ties {
            guests: Mutex::new(guests),
            is_ending: false.into(),
            crowded: members().count() > cores && is_one_host,
        }))
    }

    /// Call before the last barrier, so that the launcher has heard from all members before any leaves it.
    pub fn announce_end(&self) {
        if !self.is_ending.swap(true, Relaxed) {
            process().count_tie(false);
        }
    }

    /// With `hang_up`, the connections that no other communicator needs are closed.
    pub fn cut(&self, hang_up: bool) {
        self.announce_end();
        let guests = std::mem::take(&mut *self.guests.lock());
        STREAMS.get().inspect(|streams| count_guests(0, streams.untie(&guests, hang_up)));
    }
}

impl Drop for Ties {
    fn drop(&mut self) {
        self.cut(false);
    }
}
