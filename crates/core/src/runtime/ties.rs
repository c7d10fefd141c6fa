//! What keeps this job connected to others.

use ferry_engine::Peer;

use super::connections::{STREAMS, admits_guests};
use super::peers::{HOME, guest, is_guest, is_open};
use super::process::count_guests;
use crate::group::Group;
use crate::sync::Mutex;

/// A communicator's hold on its members of other jobs. While any holds one, its death ends this job.
pub struct Ties {
    guests: Mutex<Vec<Peer>>,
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
        Some(Box::new(Ties { guests: Mutex::new(guests), crowded: members().count() > cores && is_one_host }))
    }

    /// With `hang_up`, the connections that no other communicator needs are closed.
    pub fn cut(&self, hang_up: bool) {
        let guests = std::mem::take(&mut *self.guests.lock());
        STREAMS.get().inspect(|streams| count_guests(0, streams.untie(&guests, hang_up)));
    }
}

impl Drop for Ties {
    fn drop(&mut self) {
        self.cut(false);
    }
}
