//! A communicator as the engine's algorithms see it.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use ferry_datatype::{Reduction, Side, Source, Target};
use ferry_engine::collective::{Step, Team};
use ferry_engine::{Envelope, Manner};

use super::signature::Signature;
use crate::comm::Comm;
use crate::context::Lane;
use crate::group::Group;
use crate::progress::{Endpoint, Route, Transfer};

/// One collective call on a communicator. This is the tag of its messages.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Call(pub(super) i32);

impl Call {
    pub(super) const LAST: Call = Call(i32::MIN);

    #[inline]
    pub(crate) fn numbered(number: u32) -> Call {
        Call(number as i32 & i32::MAX)
    }

    /// For a persistent request: a tag that later calls do not reach when their numbers wrap around.
    pub(super) fn lasting(number: u32) -> Call {
        Call(-2 - (number % (1 << 30)) as i32)
    }

    pub(crate) fn tag(self) -> i32 {
        self.0
    }
}

impl Comm {
    /// Take this when the program makes the call, not when a task gets to run: that order is the same on all members.
    #[inline]
    pub fn next_call(&self) -> Call {
        self.next_call_as(Call::internal)
    }

    #[inline(always)]
    pub(super) fn next_call_as(&self, call_numbered: impl FnOnce(u32) -> Call) -> Call {
        self.count_call(&self.calls, call_numbered)
    }

    /// Nonblocking calls are counted apart. The standard wants one order for all, but programs that interleave the two
    /// forms differently on different ranks work on other libraries.
    #[inline(always)]
    pub(super) fn next_nonblocking_call(&self, signature: Signature) -> Call {
        self.count_call(&self.nonblocking_calls, |number| Call::nonblocking(number, signature))
    }

    #[inline(always)]
    fn count_call(&self, counter: &AtomicU32, call_numbered: impl FnOnce(u32) -> Call) -> Call {
        // The standard forbids two threads to start collective calls on one communicator at once.
        let number = counter.load(Relaxed);
        counter.store(number.wrapping_add(1), Relaxed);
        let call = call_numbered(number);
        self.latest_call.store(call.0, Relaxed);
        call
    }

    /// Whether its ranks outnumber their cores. All members agree.
    #[inline]
    pub(super) fn is_crowded(&self) -> bool {
        self.ties.as_ref().map_or_else(|| self.process().job_is_crowded() && !self.spans_hosts(), |ties| ties.crowded)
    }

    pub(crate) fn latest_call(&self) -> Call {
        Call(self.latest_call.load(Relaxed))
    }

    /// The team that addresses the remote group of an intercommunicator, and otherwise the group.
    #[inline]
    pub fn team(&self, call: Call) -> CommTeam<'_> {
        CommTeam { group: self.addressed(), context: self.context().lane(Lane::Collective), ..self.local_team(call) }
    }

    /// For a call whose blocks travel apart, so that each may be shorter than the room for it. The standard forbids
    /// that, and programs count on it.
    #[inline]
    pub(super) fn lenient_team(&self, call: Call) -> CommTeam<'_> {
        CommTeam { allows_short: !ferry_settings::CHECK.get(), ..self.team(call) }
    }

    /// The team of this side of an intercommunicator.
    #[inline]
    pub fn local_team(&self, call: Call) -> CommTeam<'_> {
        CommTeam {
            comm: self,
            endpoint: self.endpoint(),
            manner: Manner::Standard,
            group: self.group(),
            rank: self.rank(),
            context: self.context().lane(Lane::LocalCollective),
            call,
            allows_short: !call.is_programs(),
        }
    }

    /// For a call between the leaders of two groups, which the failure of another member does not concern.
    pub(crate) fn leaders(&self, call: Call) -> CommTeam<'_> {
        CommTeam { context: self.context().lane(Lane::Leaders), ..self.team(call) }
    }

    pub(super) fn team_of<'a>(&'a self, group: &'a Group, lane: Lane, call: Call) -> CommTeam<'a> {
        let rank = group.rank().expect("a team holds the process that makes it");
        CommTeam { group, rank, context: self.context().lane(lane), ..self.local_team(call) }
    }
}

pub struct CommTeam<'a> {
    comm: &'a Comm,
    endpoint: &'static Endpoint,
    pub(super) manner: Manner,
    group: &'a Group,
    rank: usize,
    context: u64,
    call: Call,
    allows_short: bool,
}

impl CommTeam<'_> {
    #[inline(always)]
    fn envelope(&self, source: usize) -> Envelope {
        Envelope { context: self.context, source: source as i32, tag: self.call.0 }
    }

    #[inline(always)]
    fn due(&self, into: &Target<'_>) -> usize {
        if self.allows_short { 0 } else { into.len() }
    }
}

impl Team for CommTeam<'_> {
    type Transfer = Transfer;

    #[inline]
    fn rank(&self) -> usize {
        self.rank
    }

    #[inline]
    fn size(&self) -> usize {
        self.group.size()
    }

    #[inline]
    fn crowded(&self) -> bool {
        self.comm.is_crowded()
    }

    fn allows_short(&self) -> bool {
        self.allows_short
    }

    #[inline(always)]
    fn send<'a>(&self, to: usize, data: Source<'a>) -> Step<'a, Transfer> {
        let route = Route { endpoint: self.endpoint, peer: self.group.peer(to), envelope: self.envelope(self.rank) };
        Step { transfer: route.send(data, self.manner), due: 0 }
    }

    #[inline(always)]
    fn receive<'a>(&self, from: usize, into: Target<'a>) -> Step<'a, Transfer> {
        Step {
            due: self.due(&into),
            transfer: self.endpoint.receive(Some(self.group.peer(from)), self.envelope(from), into),
        }
    }

    fn receive_combined<'a>(
        &self,
        from: usize,
        reduction: &Reduction,
        side: Side,
        own: Option<Source<'a>>,
        out: Target<'a>,
    ) -> Step<'a, Transfer> {
        Step {
            due: self.due(&out),
            transfer: self.endpoint.receive_combined(self.envelope(from), (reduction, side), own, out),
        }
    }
}
