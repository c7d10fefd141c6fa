//! After each collective call its members meet once more, to pool their clocks and compare their type signatures.
//!
//! So the checks are the same whichever algorithm the call has used.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};

use ferry_datatype::Buffer;
use ferry_engine::UNTYPED;

use super::clock::Clock;
use super::post::{self, Stream, Wire, wire};
use super::report::Site;
use super::typed::TYPE_ADVICE;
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
    const BARRIER: Flow = Flow { gives: true, takes: true, needs_all: true };
}

/// The type signatures of a member's data.
#[derive(Clone)]
pub struct Signatures {
    /// They must be the same everywhere.
    pub common: Vec<Typed>,
    /// Those of single blocks, each with the rank at its other end.
    pub sent: Vec<(usize, Typed)>,
    pub received: Vec<(usize, Typed)>,
    /// What these leave out is compared by the engine, which knows no source lines.
    pub are_complete: bool,
}

impl Signatures {
    pub fn common(common: Vec<Typed>) -> Self {
        Self { common, sent: Vec::new(), received: Vec::new(), are_complete: true }
    }

    pub fn unknown() -> Self {
        Self { are_complete: false, ..Self::common(Vec::new()) }
    }
}

/// The members' pooled clock, once the meeting has ended.
pub(super) type Pooled = Arc<OnceLock<Clock>>;

#[derive(Clone)]
pub struct Meeting {
    /// `None` if they may be in other jobs, or dead.
    members: Option<Arc<Group>>,
    context: ContextId,
    endpoint: &'static Endpoint,
    flow: Flow,
    types: Signatures,
    tag: i32,
    pooled: Option<Pooled>,
}

impl Meeting {
    pub fn new(comm: &Comm, flow: Flow, types: Signatures) -> Self {
        let can_meet = comm.ties.is_none() && !comm.runtime.failures.are_tolerated();
        let members = can_meet.then(|| crate::failure::both(comm.group(), comm.remote_group()));
        let (context, endpoint) = (comm.context(), comm.endpoint());
        Self { members, context, endpoint, flow, types, tag: 0, pooled: None }
    }

    pub fn barrier(comm: &Comm) -> Self {
        Self::new(comm, Flow::BARRIER, Signatures::common(Vec::new()))
    }

    pub(super) fn members(&self) -> Option<&Arc<Group>> {
        self.members.as_ref()
    }

    /// Gives it a context of its own, in which it can be held again and again. Returns one more such stream.
    pub(super) fn move_apart(&mut self) -> u64 {
        self.context = self.context.part([Stream::Window as u64, self.tag as u64]);
        Stream::Letters.of(self.context.lane(Lane::Check))
    }

    /// Tells everybody everything in log n rounds, since it does no harm to hear a thing twice.
    async fn hold(self, members: Arc<Group>, mut minutes: Minutes, visit: Visit) -> Result<()> {
        let (endpoint, tag, context) = (self.endpoint, self.tag, self.context.lane(Lane::Check));
        let (size, me) = (members.size(), members.rank().expect("a rank is in its communicators"));
        let tell = |context, rank, bytes: &[u8]| {
            post::send(Route { endpoint, peer: members.peer(rank), envelope: post::envelope(context, me, tag) }, bytes);
        };
        let hear = async |context, rank, like: Vec<u8>| {
            let receive = endpoint.receive_owned(post::envelope(context, rank, tag), Buffer::from_bytes(&like));
            receive.with_buffer().await.1.to_vec()
        };
        let (blocks, witness) = (Stream::Blocks.of(context), |typed| Witness { typed, site: visit.site });
        self.types.sent.iter().for_each(|&(rank, typed)| tell(blocks, rank, &witness(typed).encode()));
        for distance in (0..).map(|round| 1 << round).take_while(|&distance| distance < size) {
            let own = minutes.encode();
            tell(context, (me + distance) % size, &own);
            let Minutes { clock, lowest, highest } =
                Minutes::decode(&hear(context, (me + size - distance) % size, own).await);
            minutes.clock.merge(&clock);
            minutes.hear([lowest, highest]);
        }
        let Minutes { clock, lowest, highest } = minutes;
        if highest.site.rank == visit.site.rank {
            visit.checker.compare(lowest, highest);
        }
        for &(rank, typed) in &self.types.received {
            let own = witness(typed);
            visit.checker.compare(Witness::decode(&hear(blocks, rank, own.encode()).await), own);
        }
        self.pooled.inspect(|pooled| _ = pooled.set(clock));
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
    fn compare(&self, one: Witness, other: Witness) {
        if one.typed.differs_from(other.typed) {
            let headline = format!("the type signatures of a collective call differ, for {} bytes", one.typed.len);
            let deeds = [one, other].map(|it| format!("gives {} in", it.typed));
            let parties = [(one.site, &*deeds[0]), (other.site, &*deeds[1])];
            self.with(|state| state.reports.fault(headline, &parties, TYPE_ADVICE));
        }
    }

    /// Call it before the collective call starts.
    pub(super) fn expect(&self, meeting: &Meeting) {
        self.leaves_types_out.fetch_or(!meeting.types.are_complete || meeting.members.is_none(), Relaxed);
    }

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

    pub(super) fn convene(&mut self, meeting: &mut Meeting, visit: Visit) {
        let Some(members) = meeting.members.clone() else { return self.is_in_the_dark = true };
        let clock = if meeting.flow.gives { self.clock.clone() } else { self.clock.before_all() };
        let mut minutes = Minutes { clock, lowest: Witness::default(), highest: Witness::default() };
        minutes.hear(meeting.types.common.iter().map(|&typed| Witness { typed, site: visit.site }));
        meeting.pooled = Some(Pooled::default());
        let held = meeting.clone().hold(members, minutes, visit);
        self.errands.push(Errand::Spawn(meeting.endpoint, Box::pin(held)));
    }

    /// A nonblocking call orders nothing until the program has completed it.
    pub(super) fn adjourn(&mut self, Meeting { endpoint, flow, pooled, .. }: &Meeting, may_wait: bool) {
        let Some(pooled) = pooled else { return };
        self.adjourned.extend(flow.takes.then(|| pooled.clone()));
        if may_wait || flow.needs_all {
            self.errands.push(Errand::Await(endpoint, pooled.clone()));
        }
    }

    pub(super) fn take_in_meetings(&mut self) {
        self.adjourned.retain(|pooled| pooled.get().map(|clock| self.clock.merge(clock)).is_none());
    }
}
