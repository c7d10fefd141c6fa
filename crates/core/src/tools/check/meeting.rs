//! After each collective call its members meet once more, to pool their clocks and compare their type signatures.
//!
//! So the checks are the same whichever algorithm the call has used.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Release};

use ferry_datatype::Buffer;
use ferry_engine::UNTYPED;

use super::clock::Clock;
use super::messages::TYPE_ADVICE;
use super::post::{self, Wire, wire};
use super::report::Site;
use super::{Checker, Errand, State, Typed, Visit};
use crate::comm::Comm;
use crate::context::{ContextId, Lane};
use crate::error::Result;
use crate::group::Group;
use crate::progress::{Endpoint, Route};

/// What a call orders at one member.
#[derive(Clone, Copy)]
pub struct Flow {
    /// Others come after what it did before.
    pub gives: bool,
    pub takes: bool,
    /// The call cannot end anywhere before all have made it.
    pub needs_all: bool,
}

impl Flow {
    pub const BARRIER: Flow = Flow { gives: true, takes: true, needs_all: true };
}

#[derive(Clone)]
pub struct Meeting {
    /// `None` if they may be in other jobs, or dead.
    members: Option<Arc<Group>>,
    context: ContextId,
    endpoint: &'static Endpoint,
    flow: Flow,
    /// They must be the same everywhere.
    types: Vec<Typed>,
    tag: i32,
    has_ended: Arc<AtomicBool>,
}

impl Meeting {
    pub fn new(comm: &Comm, flow: Flow, types: Vec<Typed>) -> Self {
        let can_meet = comm.ties.is_none() && !comm.runtime.failures.are_tolerated();
        let members = can_meet.then(|| crate::failure::both(comm.group(), comm.remote_group()));
        let (context, endpoint) = (comm.context(), comm.endpoint());
        Self { members, context, endpoint, flow, types, tag: 0, has_ended: Arc::new(true.into()) }
    }

    pub(super) fn members(&self) -> Option<&Arc<Group>> {
        self.members.as_ref()
    }

    /// Gives it a context of its own, in which it can be held again and again. Returns one more such stream.
    pub(super) fn move_apart(&mut self) -> u64 {
        self.context = self.context.part(("window", self.tag));
        post::stream(self.context.lane(Lane::Check), "letters")
    }

    /// Tells everybody everything in log n rounds, since it does no harm to hear a thing twice.
    async fn hold(self, members: Arc<Group>, mut minutes: Minutes, checker: &'static Checker) -> Result<()> {
        let (endpoint, tag, context) = (self.endpoint, self.tag, self.context.lane(Lane::Check));
        let (size, me) = (members.size(), members.rank().expect("a rank is in its communicators"));
        for distance in (0..).map(|round| 1 << round).take_while(|&distance| distance < size) {
            let (own, peer) = (minutes.encode(), members.peer((me + distance) % size));
            post::send(Route { endpoint, peer, envelope: post::envelope(context, me, tag) }, &own);
            let pattern = post::envelope(context, (me + size - distance) % size, tag);
            let (_, theirs) = endpoint.receive_owned(pattern, Buffer::from_bytes(&own)).with_buffer().await;
            let Minutes { clock, lowest, highest } = Minutes::decode(&theirs.to_vec());
            minutes.clock.merge(&clock);
            minutes.hear([lowest, highest]);
        }
        let Minutes { clock, lowest, highest } = minutes;
        checker.with(|state| {
            if self.flow.takes {
                state.clock.merge(&clock);
            }
            if lowest.typed.differs_from(highest.typed) && highest.site.rank == state.runtime.process.job.rank {
                let headline =
                    format_args!("the type signatures of a collective call differ, for {} bytes", lowest.typed.len);
                let deeds = [lowest, highest].map(|it| format!("gives {} in", it.typed));
                state.reports.fault(headline, &[(lowest.site, &deeds[0]), (highest.site, &deeds[1])], TYPE_ADVICE);
            }
        });
        self.has_ended.store(true, Release);
        Ok(())
    }
}

#[derive(Clone, Copy, Default)]
struct Witness {
    typed: Typed,
    site: Site,
}

/// What a member has heard so far.
struct Minutes {
    clock: Clock,
    lowest: Witness,
    highest: Witness,
}

wire!(Witness { typed, site });
wire!(Minutes { clock, lowest, highest });

impl Minutes {
    fn hear(&mut self, witnesses: impl IntoIterator<Item = Witness>) {
        let order = |witness: &Witness| (witness.typed.hash, witness.site.rank);
        for witness in witnesses.into_iter().filter(|witness| witness.typed.hash != UNTYPED) {
            if self.lowest.typed.hash == UNTYPED || order(&witness) < order(&self.lowest) {
                self.lowest = witness;
            }
            self.highest = std::cmp::max_by_key(self.highest, witness, order);
        }
    }
}

impl Checker {
    pub fn forget(&self, comm: &Comm) {
        self.with(|state| state.meetings.remove(&comm.context()));
    }
}

impl State {
    /// All members count alike, since they make their collective calls in one order.
    pub(super) fn number(&mut self, meeting: &mut Meeting) {
        let count = self.meetings.entry(meeting.context).or_default();
        (meeting.tag, *count) = (*count, count.checked_add(1).unwrap_or(0));
    }

    pub(super) fn convene(&mut self, meeting: &mut Meeting, Visit { checker, site, .. }: Visit) {
        let Some(members) = meeting.members.clone() else { return self.is_in_the_dark = true };
        let clock = if meeting.flow.gives { self.clock.clone() } else { self.clock.before_all() };
        let mut minutes = Minutes { clock, lowest: Witness::default(), highest: Witness::default() };
        minutes.hear(meeting.types.iter().map(|&typed| Witness { typed, site }));
        meeting.has_ended = Arc::default();
        let held = meeting.clone().hold(members, minutes, checker);
        self.errands.push(Errand::Spawn(meeting.endpoint, Box::pin(held)));
    }

    pub(super) fn adjourn(&mut self, Meeting { endpoint, flow, has_ended, .. }: &Meeting, may_wait: bool) {
        if may_wait || flow.needs_all {
            self.errands.push(Errand::Await(endpoint, has_ended.clone()));
        } else if flow.takes && !has_ended.load(Acquire) {
            self.late_meetings.push(has_ended.clone());
        }
    }
}
