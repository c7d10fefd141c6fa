//! Takes in the news of deaths and revocations, and applies it to every communicator, also to later ones.

use std::collections::{HashMap, HashSet, VecDeque};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};

use ferry_engine::{Obstacle, Peer};

use super::Roster;
use crate::context::{ContextId, Lane};
use crate::group::Group;
use crate::process::Process;
use crate::progress::{Endpoint, Local};

/// So many freed communicators are remembered, for their late messages and for revocations that are still spreading.
const RETIRED: usize = 64;

pub(crate) struct Watch {
    process: &'static Process,
    /// Hears of deaths and revocations. A job that outlives its ranks has no other.
    endpoint: &'static Endpoint,
    /// In the order in which they failed.
    failed: Vec<Peer>,
    rosters: Vec<(ContextId, Weak<Roster>)>,
    /// The latest that were freed, the oldest first.
    retired: VecDeque<ContextId>,
    revocations: HashMap<ContextId, Revocation>,
}

struct Revocation {
    /// Who is telling all members. If it dies, this process takes over.
    herald: Peer,
    /// Kept, since the program may free the communicator before then.
    everyone: Option<Arc<Group>>,
}

fn part_from_next_dead(local: &mut Local, process: &Process) -> Option<Peer> {
    let dead = local.next_death()?;
    if dead == process.me() {
        // A wrapper around this process was killed, and the others have gone on without it.
        ferry_os::exit_at_once(1);
    }
    while !local.engine.wire().part_from(dead) {
        local.engine.progress();
    }
    local.engine.peer_failed(dead);
    local.deaths_seen += usize::from(!process.is_guest(dead));
    Some(dead)
}

impl Watch {
    pub(super) fn new(process: &'static Process) -> Self {
        let (failed, rosters, retired, revocations) = Default::default();
        Self { process, endpoint: process.progress.first_endpoint(), failed, rosters, retired, revocations }
    }

    pub(super) fn attend(&mut self) {
        let (endpoint, process) = (self.endpoint, self.process);
        self.failed.extend(std::iter::from_fn(|| part_from_next_dead(&mut endpoint.lock(), process)));
        for (herald, context) in std::iter::from_fn(|| endpoint.lock().engine.take_revocation()) {
            self.note_revocation(ContextId::of_lane(context), herald);
        }
        for roster in self.rosters.iter().filter_map(|(_, roster)| roster.upgrade()).collect::<Vec<_>>() {
            self.apply_to(&roster);
        }
        self.relieve_dead_heralds();
        self.review();
    }

    fn review(&self) {
        self.process.progress.endpoints_in_use().iter().for_each(|endpoint| endpoint.lock().engine.review());
        self.process.progress.interrupt_flag_waits();
    }

    /// On every endpoint, since a communicator may use any, now or later.
    fn bar_as_revoked(&self, context: ContextId) {
        let progress = self.process.progress;
        for endpoint in (0..progress.endpoint_count()).map(|number| progress.endpoint(number)) {
            for lane in Lane::ALL.into_iter().filter(|&lane| lane != Lane::Survivors) {
                endpoint.lock().engine.bar(context.lane(lane), Obstacle::Revoked);
            }
        }
    }

    pub fn enrol(&mut self, roster: Roster) -> Arc<Roster> {
        if self.rosters.len() == self.rosters.capacity() {
            self.forget_freed();
        }
        let roster = Arc::new(roster);
        self.rosters.push((roster.context, Arc::downgrade(&roster)));
        self.apply_to(&roster);
        if self.revocations.contains_key(&roster.context) {
            self.bar_as_revoked(roster.context);
            self.relieve_dead_heralds();
        }
        roster
    }

    fn forget_freed(&mut self) {
        let freed = self.rosters.extract_if(.., |(_, roster)| roster.strong_count() == 0);
        self.retired.extend(freed.map(|(context, _)| context));
        self.rosters.reserve(self.rosters.len());
        self.forget_oldest();
    }

    /// For a freed communicator that has no roster.
    pub(super) fn retire(&mut self, context: ContextId) {
        self.retired.push_back(context);
        self.forget_oldest();
    }

    fn forget_oldest(&mut self) {
        if self.retired.len() < 2 * RETIRED {
            return;
        }
        let mut forgotten: HashSet<_> = self.retired.drain(..self.retired.len() - RETIRED).collect();
        // The library's own short-lived communicators can have the id of an earlier one.
        self.known().for_each(|context| _ = forgotten.remove(&context));
        forgotten.iter().for_each(|context| _ = self.revocations.remove(context));
        let lanes = forgotten.iter().flat_map(|context| Lane::ALL.map(|lane| context.lane(lane)));
        self.process
            .progress
            .endpoints_in_use()
            .iter()
            .for_each(|endpoint| endpoint.lock().engine.forget(lanes.clone()));
    }

    fn known(&self) -> impl Iterator<Item = ContextId> {
        self.rosters.iter().rev().map(|&(context, _)| context).chain(self.retired.iter().copied())
    }

    pub fn failed_in(&self, roster: &Roster) -> Vec<Peer> {
        self.failed.iter().copied().filter(|&peer| roster.everyone.contains(peer)).collect()
    }

    pub fn acknowledge(&mut self, roster: &Roster, count: usize) -> usize {
        let count = count.min(self.failed_in(roster).len());
        let earlier = roster.acknowledged.fetch_max(count, Relaxed);
        self.apply_to(roster);
        earlier.max(count)
    }

    /// Tells the engine what the failures so far mean for one communicator.
    fn apply_to(&mut self, roster: &Roster) {
        let Roster { context, addressed, everyone, acknowledged } = roster;
        if let Some(revocation) = self.revocations.get_mut(context) {
            revocation.everyone.get_or_insert_with(|| everyone.clone());
        }
        let failed = self.failed_in(roster);
        if failed.is_empty() {
            return;
        }
        let ranks_in = |group: &Group| -> Vec<_> {
            failed.iter().filter_map(|&peer| group.rank_of(peer)).map(|rank| rank as i32).collect()
        };
        let is_stalled = failed[acknowledged.load(Relaxed)..].iter().any(|&peer| addressed.contains(peer));
        let engine = &mut self.endpoint.lock().engine;
        engine.set_stalled(context.lane(Lane::PointToPoint), is_stalled);
        for lane in Lane::ALL {
            match lane {
                Lane::PointToPoint | Lane::Partitioned | Lane::Leaders => {
                    engine.silence(context.lane(lane), ranks_in(addressed))
                }
                Lane::Collective | Lane::LocalCollective => engine.bar(context.lane(lane), Obstacle::PeerFailed),
                Lane::Survivors => engine.silence(context.lane(lane), ranks_in(everyone)),
                Lane::Check => {}
            }
        }
    }

    pub(super) fn revoke(&mut self, context: ContextId, everyone: &Group) {
        if !self.revocations.contains_key(&context) {
            self.note_revocation(context, self.process.me());
            self.review();
            announce(self.process, context, everyone);
        }
    }

    fn note_revocation(&mut self, context: ContextId, herald: Peer) {
        self.revocations.entry(context).or_insert(Revocation { herald, everyone: None });
        // Without rosters, no communicator is known. Otherwise this one is yet to be made, or long gone.
        if !self.process.progress.tolerates_failures || self.known().any(|known| known == context) {
            self.bar_as_revoked(context);
        }
    }

    fn relieve_dead_heralds(&mut self) {
        if self.failed.is_empty() {
            return;
        }
        for (&context, Revocation { herald, everyone }) in &mut self.revocations {
            if let Some(everyone) = everyone.as_ref().filter(|_| self.failed.contains(herald)) {
                *herald = self.process.me();
                announce(self.process, context, everyone);
            }
        }
    }
}

fn announce(process: &Process, context: ContextId, everyone: &Group) {
    let engine = &mut process.progress.first_endpoint().lock().engine;
    for peer in everyone.peers().filter(|&peer| peer != process.me()) {
        engine.send_revocation(peer, context.lane(Lane::PointToPoint));
    }
}
