//! Moves messages over a [`Wire`]: eagerly when they are small, by rendezvous otherwise.
//!
//! Nothing here waits. A call does what can be done now, and [`Engine::progress`] does the rest.

mod active;
mod audit;
mod backlog;
mod cancel;
mod combine;
mod failure;
mod frame;
mod inbound;
mod keyed;
mod numbering;
mod observe;
mod operation;
mod outbound;
mod peers;
mod receive;
mod sink;
mod table;
#[cfg(test)]
mod tests;
mod unexpected;

use std::collections::VecDeque;

pub use active::{Handler, Outlet};
pub use audit::{Finding, Outstanding, UNTYPED, checksum, type_signature};
pub use combine::Combine;
pub use failure::Obstacle;
pub use frame::MAX_SIZE;
pub use numbering::Passage;
pub use observe::{Notice, Observer, Statistics, Watch};
pub use operation::{Ending, Manner, Outcome};
pub use receive::{Arrival, MessageId};
use rustc_hash::FxHashMap;
use slab::Slab;
pub use table::{Entry, OperationId};

use self::backlog::Outgoing;
use self::failure::Failures;
use self::inbound::Assembling;
use self::operation::{Operation, Stage, Waiter};
use self::table::Operations;
use self::unexpected::Message;
use crate::matching::Matcher;
use crate::{Peer, Wire};

#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// The largest message that is sent before its receive is known.
    pub eager: usize,
    /// The unexpected bytes that a process holds before it asks senders to keep theirs.
    pub unexpected: usize,
}

/// Each operation's slot also holds an `X` for the engine's user.
pub struct Engine<W, X = ()> {
    wire: W,
    state: State<X>,
}

/// All but the wire, so that it can change while the wire lends out a frame.
struct State<X> {
    me: Peer,
    limits: Limits,
    /// Just above the eager limit, or zero while sends must be counted, audited or checked against failures and pauses.
    sent_at_once_below: usize,
    paused_links: usize,
    failures: Failures,
    tally: observe::Tally,
    observer: &'static dyn Observer,
    watch: Watch,
    numbering: Option<Box<numbering::Numbering>>,
    /// Of the audited sends, by operation.
    checksums: FxHashMap<u32, u64>,
    keyed: keyed::Keyed,
    links: peers::Links,
    /// The peers with frames that wait for room.
    backlogged: Vec<Peer>,
    operations: Operations<X>,
    matcher: Matcher,
    messages: Slab<Message>,
    /// By context.
    services: FxHashMap<u64, active::Service>,
    /// The contexts whose handlers want to be polled.
    polled: Vec<u64>,
    /// The message that each (peer, send) last offered. It is kept only once a peer has withdrawn an offer.
    offers: Option<FxHashMap<(usize, u32), u32>>,
    unexpected_bytes: usize,
    /// Those of them that are in short messages.
    short_bytes: usize,
    /// The peers that were asked to pause.
    held_back: Vec<Peer>,
    /// Since the last progress.
    receives_at_once: u8,
    /// Where a receive from any source looks first.
    latest_sender: Peer,
    /// Whose next frame a probe has reported, unless that has been received since.
    probed: Option<Peer>,
    /// Since a transport last asked.
    news: sink::News,
    /// In the context of the latest message that was expected.
    has_more_posted: bool,
}

#[derive(Clone, Default)]
struct PeerState {
    /// Envelopes, eager data and answers, in order.
    ordered: VecDeque<Outgoing>,
    /// The place of the first of `ordered`, counting all that went before it.
    first_place: u32,
    /// Accepted sends, as (send, receive). They yield to `ordered`, so that a long one delays nothing else.
    bulk: VecDeque<(u32, u32)>,
    chores: Vec<keyed::Chore>,
    backlogged: bool,
    /// The size from which the peer has asked us to offer messages.
    paused: Option<usize>,
    /// What we have asked of the peer.
    held_back: Option<usize>,
    failed: bool,
    assembling: Option<Assembling>,
}

impl<W: Wire, X: Default> Engine<W, X> {
    pub fn new(wire: W, me: Peer, peers: usize, limits: Limits, observer: &'static dyn Observer) -> Self {
        let state = State {
            me,
            limits,
            sent_at_once_below: limits.eager.saturating_add(1),
            paused_links: 0,
            failures: Failures::default(),
            tally: observe::Tally::default(),
            observer,
            watch: Watch::default(),
            numbering: None,
            checksums: FxHashMap::default(),
            keyed: keyed::Keyed::default(),
            links: peers::Links::new(peers),
            backlogged: Vec::new(),
            operations: Operations::default(),
            matcher: Matcher::default(),
            messages: Slab::new(),
            services: FxHashMap::default(),
            polled: Vec::new(),
            offers: None,
            unexpected_bytes: 0,
            short_bytes: 0,
            held_back: Vec::new(),
            receives_at_once: 0,
            latest_sender: me,
            probed: None,
            has_more_posted: false,
            news: sink::News::Nothing,
        };
        Self { wire, state }
    }

    #[inline(always)]
    pub fn wire(&mut self) -> &mut W {
        &mut self.wire
    }

    /// Takes in what has arrived and sends what now fits. Returns whether anything moved.
    #[inline(always)]
    pub fn progress(&mut self) -> bool {
        self.take_in_probed();
        self.state.receives_at_once = 0;
        let received = self.wire.poll_into(&mut self.state);
        self.flush() | received
    }

    /// `None` if there is no such slot.
    #[inline(always)]
    pub fn find(&mut self, id: OperationId) -> Option<Entry<'_, X>> {
        self.state.operations.entry(id.0)
    }

    #[inline(always)]
    pub fn entry(&mut self, id: OperationId) -> Entry<'_, X> {
        self.find(id).expect("the operation exists")
    }

    /// An operation that has already ended well.
    #[inline(always)]
    pub fn delivered(&mut self, outcome: Outcome) -> OperationId {
        let (id, operation) = self.state.operations.insert(Stage::Done);
        operation.set_result(outcome);
        OperationId(id)
    }

    /// A slot for a tenant alone.
    pub fn reserve(&mut self) -> OperationId {
        OperationId(self.state.operations.insert(Stage::Idle).0)
    }

    /// Each tenant, with whether its slot is idle, and the context of its operation if that can still fail or has.
    pub fn tenants(&self) -> impl ExactSizeIterator<Item = (&X, bool, Option<u64>)> {
        self.state.operations.all().iter().map(|Operation { tenant, stage, envelope, .. }| {
            (tenant, *stage == Stage::Idle, (*stage != Stage::Vacant).then_some(envelope.context))
        })
    }

    /// Whether a peer could be left waiting if this process made no more progress, though nobody here waits.
    pub fn owes_peers(&self) -> bool {
        let is_owed = |it: &Operation<X>| matches!(it.waiter, Waiter::Gone) && it.stage != Stage::Posted;
        self.has_backlog() || self.state.operations.all().iter().any(is_owed)
    }

    /// Whether frames wait for room.
    #[inline(always)]
    pub fn has_backlog(&self) -> bool {
        !self.state.backlogged.is_empty()
    }

    /// Whether more progress may be needed of this process. A receive of up to `small` bytes that nothing has matched
    /// does not count.
    pub fn has_work_ahead(&self, small: usize) -> bool {
        let needs_progress = |it: &Operation<X>| it.stage != Stage::Posted || it.buffer.len() > small;
        self.has_backlog()
            || !self.state.services.is_empty()
            || self.state.operations.all().iter().any(|it| it.is_under_way() && needs_progress(it))
    }
}
