//! Moves messages over a [`Wire`]: eagerly when they are small, by offer and acceptance otherwise.
//!
//! Nothing here waits. A call does what can be done now, and [`Engine::progress`] does the rest.

mod audit;
mod cancel;
mod combine;
mod failure;
mod frame;
mod inbound;
mod numbering;
mod observe;
mod operation;
mod outbound;
mod peers;
mod sink;
#[cfg(test)]
mod tests;

use std::collections::VecDeque;
use std::task::Waker;

pub use audit::{Auditor, Finding, Outstanding};
pub use combine::Combine;
pub use failure::Obstacle;
pub use frame::MAX_SIZE;
pub use inbound::{Direct, MessageId};
pub use numbering::Passage;
pub use observe::{Notice, Statistics, Watch};
pub use operation::{Ending, OperationId, Outcome};
use rustc_hash::FxHashMap;
use slab::Slab;

use self::failure::Failures;
use self::inbound::{Assembling, Message};
use self::operation::{Operation, Operations, Stage, Waiter};
use self::outbound::Outgoing;
use crate::matching::{Posted, Unexpected};
use crate::{Peer, Wire};

#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// The largest message that is sent before its receive is known.
    pub eager: usize,
    /// The unexpected bytes that a process holds before it asks senders to keep theirs.
    pub unexpected: usize,
}

pub struct Engine<W> {
    wire: W,
    state: State,
}

/// All but the wire, so that it can change while the wire lends out a frame.
struct State {
    me: Peer,
    limits: Limits,
    /// Just above the eager limit, or zero while sends must be counted, audited or checked against `failures`.
    sent_at_once_below: usize,
    checks_failures: bool,
    failures: Failures,
    tally: observe::Tally,
    observer: Option<fn(Notice)>,
    numbering: Option<Box<numbering::Numbering>>,
    audit: Option<Box<audit::Audit>>,
    links: peers::Links,
    /// The peers with frames that wait for room.
    backlogged: Vec<Peer>,
    operations: Operations,
    posted: Posted,
    unexpected: Unexpected,
    messages: Slab<Message>,
    /// The message that each (peer, send) last offered. It is kept only once a peer has withdrawn an offer.
    offers: Option<FxHashMap<(usize, u32), u32>>,
    unexpected_bytes: usize,
    /// Those of them that are in short messages.
    short_bytes: usize,
    /// The peers that were asked to pause.
    held_back: Vec<Peer>,
    direct_receives: u8,
    /// Since a transport last asked.
    completed_receive: bool,
}

#[derive(Clone, Default)]
struct Link {
    /// Envelopes, eager data and answers, in order.
    ordered: VecDeque<Outgoing>,
    /// The place of the first of `ordered`, counting all that went before it.
    first_place: u32,
    /// Accepted sends, as (send, receive). They yield to `ordered`, so that a long one delays nothing else.
    bulk: VecDeque<(u32, u32)>,
    backlogged: bool,
    /// The size from which the peer has asked us to offer messages.
    paused: Option<usize>,
    /// What we have asked of the peer.
    held_back: Option<usize>,
    failed: bool,
    assembling: Option<Assembling>,
}

impl<W: Wire> Engine<W> {
    pub fn new(wire: W, me: Peer, peers: usize, limits: Limits) -> Self {
        let state = State {
            me,
            limits,
            sent_at_once_below: limits.eager.saturating_add(1),
            checks_failures: false,
            failures: Failures::default(),
            tally: observe::Tally::default(),
            observer: None,
            numbering: None,
            audit: None,
            links: peers::Links::new(peers),
            backlogged: Vec::new(),
            operations: Operations::default(),
            posted: Posted::default(),
            unexpected: Unexpected::default(),
            messages: Slab::new(),
            offers: None,
            unexpected_bytes: 0,
            short_bytes: 0,
            held_back: Vec::new(),
            direct_receives: 0,
            completed_receive: false,
        };
        Self { wire, state }
    }

    pub fn wire(&mut self) -> &mut W {
        &mut self.wire
    }

    /// Takes in what has arrived and sends what now fits. Returns whether anything moved.
    #[inline]
    pub fn progress(&mut self) -> bool {
        self.state.direct_receives = 0;
        let received = self.wire.poll_into(&mut self.state);
        self.flush() | received
    }

    /// The outcome, if the operation has ended.
    #[inline(always)]
    pub fn outcome(&self, id: OperationId) -> Option<Outcome> {
        self.state.operations[id.0].outcome()
    }

    /// The outcome, if the operation has ended; it is then forgotten.
    #[inline(always)]
    pub fn take_outcome(&mut self, id: OperationId) -> Option<Outcome> {
        let outcome = self.outcome(id)?;
        self.state.operations.remove(id.0);
        Some(outcome)
    }

    /// The common case of `take_outcome`: source, tag and length, if the operation has ended well.
    #[inline(always)]
    pub fn take_delivered(&mut self, id: OperationId) -> Option<(i32, i32, usize)> {
        let Operation { stage: Stage::Done, size, envelope, ref buffer, .. } = self.state.operations[id.0] else {
            return None;
        };
        (size <= buffer.len()).then(|| self.state.operations.remove(id.0))?;
        Some((envelope.source, envelope.tag, size))
    }

    /// The waker is called from within the engine, so it must not enter it.
    pub fn wake_when_ended(&mut self, id: OperationId, waker: &Waker) {
        self.state.operations[id.0].waiter = Waiter::Task(waker.clone());
    }

    /// Whether a peer could be left waiting if this process made no more progress, though nobody here waits.
    pub fn owes_peers(&self) -> bool {
        !self.state.backlogged.is_empty() || self.state.operations.any_detached_under_way()
    }

    /// Whether more progress may be needed of this process. A receive of up to `small` bytes that nothing has matched
    /// does not count.
    pub fn has_work_ahead(&self, small: usize) -> bool {
        let needs_progress = |operation: &Operation| operation.stage != Stage::Posted || operation.buffer.len() > small;
        !self.state.backlogged.is_empty() || !self.state.operations.unfinished(needs_progress).is_empty()
    }

    /// Lets the operation run to its end unobserved.
    pub fn detach(&mut self, id: OperationId) {
        if self.take_outcome(id).is_none() {
            self.state.operations[id.0].waiter = Waiter::Gone;
        }
    }
}
