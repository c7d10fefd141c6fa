//! What a dead peer or a revoked context does to operations, now and later.
//!
//! Until either occurs, nothing here is looked at. From then on, each send looks its context up.

use rustc_hash::{FxHashMap, FxHashSet};

use super::frame::Frame;
use super::operation::{Stage, Waiter};
use super::unexpected::Body;
use super::{Engine, Entry, OperationId, PeerState, State};
use crate::{Envelope, Fault, Peer, Wire};

/// Why an operation cannot take place. The later one outranks the earlier.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Obstacle {
    PeerFailed,
    Revoked,
}

impl From<Obstacle> for Fault {
    fn from(obstacle: Obstacle) -> Self {
        match obstacle {
            Obstacle::PeerFailed => Fault::PeerFailed,
            Obstacle::Revoked => Fault::Revoked,
        }
    }
}

/// What is wrong with one context.
#[derive(Default)]
struct Damage {
    bar: Option<Obstacle>,
    /// The sources that will send nothing more.
    silent: FxHashSet<i32>,
    stalled: bool,
}

#[derive(Default)]
pub(super) struct Failures {
    contexts: FxHashMap<u64, Damage>,
    pub have_occurred: bool,
    pub revocations: Vec<(Peer, u64)>,
}

impl Failures {
    pub fn bar_on(&self, context: u64) -> Option<Obstacle> {
        self.have_occurred.then(|| self.contexts.get(&context))??.bar
    }

    /// Why no further message can come for this pattern.
    pub fn against(&self, pattern: &Envelope) -> Option<Obstacle> {
        let damage = self.contexts.get(&pattern.context)?;
        damage.bar.or(damage.silent.contains(&pattern.source).then_some(Obstacle::PeerFailed))
    }

    fn stalls(&self, pattern: &Envelope) -> bool {
        pattern.source == Envelope::ANY && self.contexts.get(&pattern.context).is_some_and(|damage| damage.stalled)
    }
}

impl<W: Wire, X: Default> Engine<W, X> {
    /// Ends every send to the peer and every receive that matched one of its messages. The wire must deliver nothing
    /// more from it. Whole messages that it sent can still be received.
    pub fn peer_failed(&mut self, peer: Peer) {
        self.drop_keys_of(peer);
        let state = &mut self.state;
        state.note_failure();
        let link = &mut state.links[peer.index()];
        *link = PeerState { failed: true, backlogged: link.backlogged, ..PeerState::default() };
        state.held_back.retain(|&held| held != peer);
        for id in state.operations.unfinished(|operation| operation.peer == peer && operation.stage != Stage::Posted) {
            state.operations.end(id, Stage::PeerFailed);
        }
        let mut freed = Vec::new();
        for (_, message) in state.messages.iter_mut().filter(|(_, message)| message.from == peer) {
            if !message.is_whole() {
                freed.extend(message.held());
                message.body = Body::Lost;
            }
        }
        state.release_unexpected(freed);
    }

    /// Ends the receives from these sources for which no message is here, now and later.
    pub fn silence(&mut self, context: u64, sources: impl IntoIterator<Item = i32>) {
        self.state.damage(context).silent.extend(sources);
    }

    /// Ends all operations in the context, now and later. One whose data already moves may still be delivered.
    pub fn bar(&mut self, context: u64, obstacle: Obstacle) {
        let damage = self.state.damage(context);
        damage.bar = damage.bar.max(Some(obstacle));
        self.state.handle(context, |handler| handler.abandon());
    }

    /// Marks receives from any source as possibly waiting in vain. They stay posted.
    pub fn set_stalled(&mut self, context: u64, stalled: bool) {
        self.state.damage(context).stalled = stalled;
    }

    /// Applies `silence`, `bar` and `set_stalled` to the operations that are under way, in one pass.
    pub fn review(&mut self) {
        for id in self.state.operations.unfinished(|_| true) {
            let State { operations, failures, .. } = &self.state;
            let (operation, envelope) = (&operations[id], &operations[id].envelope);
            let is_posted = operation.stage == Stage::Posted;
            match (
                if is_posted { failures.against(envelope) } else { failures.bar_on(envelope.context) },
                &operation.waiter,
            ) {
                (Some(obstacle), _) => self.end_early(id, obstacle.into()),
                (None, Waiter::Task(waker)) if is_posted && failures.stalls(envelope) => waker.wake_by_ref(),
                (None, _) => {}
            }
        }
        self.state.discard_messages(|failures, context| failures.bar_on(context).is_some());
    }

    /// Drops what is kept about contexts that will not be used again.
    pub fn forget(&mut self, contexts: impl IntoIterator<Item = u64>) {
        let damaged = |context: &u64| self.state.failures.contexts.remove(context).is_some();
        let forgotten: FxHashSet<u64> = contexts.into_iter().filter(damaged).collect();
        forgotten.iter().for_each(|&context| self.state.matcher.of(context).set_damaged(false));
        if !forgotten.is_empty() {
            self.state.discard_messages(|_, context| forgotten.contains(&context));
        }
    }

    pub fn bar_on(&self, context: u64) -> Option<Obstacle> {
        self.state.failures.bar_on(context)
    }

    /// Why waiting for a message with this pattern may be in vain.
    #[inline(always)]
    pub fn obstacle_to(&self, pattern: &Envelope) -> Option<Obstacle> {
        let failures = Some(&self.state.failures).filter(|failures| failures.have_occurred)?;
        failures.against(pattern).or(failures.stalls(pattern).then_some(Obstacle::PeerFailed))
    }

    /// Whether this is an unmatched receive from any source in a stalled context.
    #[inline(always)]
    pub fn is_stalled(&self, id: OperationId) -> bool {
        let State { operations, failures, .. } = &self.state;
        !failures.contexts.is_empty()
            && operations[id.0].stage == Stage::Posted
            && failures.stalls(&operations[id.0].envelope)
    }

    /// Finds the tenant of an operation that is under way, and surely not stalled.
    #[inline(always)]
    pub fn advancing_tenants<'a>(&'a self) -> impl Fn(OperationId) -> Option<&'a X> {
        let all = if self.state.failures.contexts.is_empty() { self.state.operations.all() } else { &[] };
        move |id| all.get(id.0 as usize).filter(|operation| operation.is_under_way()).map(|operation| &operation.tenant)
    }

    /// The entry, for a caller that cannot leave a stalled receive pending.
    #[inline(always)]
    pub fn give_up_if_stalled(&mut self, id: OperationId) -> Entry<'_, X> {
        if self.is_stalled(id) {
            self.end_early(id.0, Stage::PeerFailed);
        }
        self.entry(id)
    }

    /// Has the peer's `take_revocation` return this context.
    pub fn send_revocation(&mut self, to: Peer, context: u64) {
        if !self.state.links[to.index()].failed {
            self.state.answer(to, Frame::Revoke { context });
            self.flush();
        }
    }

    #[inline(always)]
    pub fn has_revocations(&self) -> bool {
        !self.state.failures.revocations.is_empty()
    }

    /// A context that a peer has revoked, with that peer.
    pub fn take_revocation(&mut self) -> Option<(Peer, u64)> {
        self.state.failures.revocations.pop()
    }
}

impl<X> State<X> {
    fn damage(&mut self, context: u64) -> &mut Damage {
        self.note_failure();
        self.matcher.of(context).set_damaged(true);
        self.failures.contexts.entry(context).or_default()
    }

    fn note_failure(&mut self) {
        (self.failures.have_occurred, self.sent_at_once_below) = (true, 0);
    }

    /// Offers stay until their senders withdraw them.
    fn discard_messages(&mut self, is_useless: impl Fn(&Failures, u64) -> bool) {
        let mut freed = Vec::new();
        self.messages.retain(|id, message| {
            let is_settled = !message.claimed && (message.is_whole() || matches!(message.body, Body::Lost));
            let goes = is_settled && is_useless(&self.failures, message.envelope.context);
            if goes {
                self.matcher.of(message.envelope.context).remove_unexpected(id as u32);
                freed.extend(message.held());
            }
            !goes
        });
        self.release_unexpected(freed);
    }
}
