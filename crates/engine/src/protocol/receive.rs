//! Starting receives, and probing.

use ferry_datatype::{Buffer, Target};
use ferry_os::out_of_line;

use super::frame::Frame;
use super::operation::Stage;
use super::{Combine, Ending, Engine, OperationId, Outcome, State};
use crate::{Envelope, Peer, Waiting, Wire};

/// A message that a matched probe has claimed.
#[derive(Debug, PartialEq, Eq)]
pub struct MessageId(u32);

/// What a receive found at once.
pub enum Arrival {
    Delivered(Outcome),
    /// Another look may do.
    NotYet,
    /// The receive has to take its place in the queues.
    MustPost,
}

impl<W: Wire, X: Default> Engine<W, X> {
    /// Takes the sender's next frame straight from the wire, if that is a whole message and matching would give it to
    /// this receive. With no sender named, it tries the latest.
    #[inline(always)]
    pub fn receive_at_once(&mut self, from: Option<Peer>, pattern: Envelope, mut into: Target<'_>) -> Arrival {
        let mut arrival = Arrival::MustPost;
        let may_come = self.peek_at_match(
            from,
            pattern,
            #[inline(always)]
            |state, outcome, payload| {
                if payload.len() > into.len() || state.is_progress_due() {
                    return false;
                }
                into.unpack(0, payload);
                arrival = Arrival::Delivered(outcome);
                true
            },
        );
        if may_come { Arrival::NotYet } else { arrival }
    }

    /// Like `receive_at_once`, but leaves the message on the wire, so that its receive needs no copy.
    pub fn probe_at_once(&mut self, from: Option<Peer>, pattern: Envelope) -> Arrival {
        let (mut arrival, sender) = (Arrival::MustPost, from.unwrap_or(self.state.latest_sender));
        let may_come = self.peek_at_match(from, pattern, |state, outcome, _| {
            if state.probed.is_none_or(|earlier| earlier == sender) && !state.is_progress_due() {
                (state.probed, state.latest_sender, arrival) = (Some(sender), sender, Arrival::Delivered(outcome));
            }
            false
        });
        if may_come { Arrival::NotYet } else { arrival }
    }

    /// The latest sender has nothing, so turns to one that has. Returns whether another peek may do.
    #[inline(never)]
    fn look_round(&mut self) -> bool {
        let state = &mut self.state;
        state.probed.take_if(|probed| *probed == state.latest_sender);
        match self.wire.waiting_frame() {
            Waiting::Nothing => true,
            Waiting::From(sender) => {
                state.latest_sender = sender;
                true
            }
            Waiting::Unknown => false,
        }
    }

    /// Returns whether another peek may do.
    #[inline(always)]
    fn peek_at_match(
        &mut self,
        from: Option<Peer>,
        pattern: Envelope,
        take: impl FnOnce(&mut State<X>, Outcome, &[u8]) -> bool,
    ) -> bool {
        let state = &mut self.state;
        if !state.matcher.of(pattern.context).is_first_in_line(pattern) {
            return false;
        }
        let taken = self.wire.peek(
            from.unwrap_or(state.latest_sender),
            #[inline(always)]
            |header, payload| {
                // Equality comes first only because it takes fewer instructions.
                let is_wanted = |sent: &Envelope| pattern.is(sent) || pattern.accepts(sent);
                let Some(Envelope { source, tag, .. }) = Frame::whole_message(header, payload).filter(is_wanted) else {
                    return false;
                };
                take(state, Outcome { source, tag, len: payload.len(), ending: Ending::Delivered }, payload)
            },
        );
        taken.is_none() && !self.has_backlog() && (from.is_some() || self.look_round())
    }

    /// A receive from any source expects the message that was probed, so no other sender's may get ahead of it. Call this
    /// before the wire stops showing its frames.
    #[inline(always)]
    pub fn take_in_probed(&mut self) {
        if let Some(from) = self.state.probed {
            out_of_line(move || {
                (self.state.probed, self.state.receives_at_once) = (None, 0);
                self.take_in_from(from);
            });
        }
    }

    /// The part of progress that most often ends a receive: takes in the latest sender's whole messages, for as long as
    /// more are expected. No thread needs waking, since no wire lets its frames be peeked at while one sleeps.
    #[inline(always)]
    pub fn take_in_messages(&mut self) {
        while self.take_in_message() {}
    }

    #[inline(never)]
    fn take_in_message(&mut self) -> bool {
        self.take_in_from(self.state.latest_sender)
    }

    /// Returns whether more messages are expected.
    #[inline(always)]
    fn take_in_from(&mut self, from: Peer) -> bool {
        let state = &mut self.state;
        let mut expects_more = false;
        self.wire.peek(
            from,
            #[inline(always)]
            |header, payload| {
                let Some(envelope) = Frame::whole_message(header, payload).filter(|_| !state.is_progress_due()) else {
                    return false;
                };
                (expects_more, _) = state.on_message(from, envelope, payload);
                true
            },
        );
        expects_more
    }

    #[inline(always)]
    pub fn receive(&mut self, pattern: Envelope, into: Buffer, combine: Option<Box<Combine>>) -> OperationId {
        let (id, receive) = self.state.operations.insert_with(Stage::Posted, into);
        (receive.envelope, receive.peer) = (pattern, self.state.me);
        if combine.is_some() {
            (receive.combine, receive.holds_references) = (combine, true);
        }
        self.post(pattern, id);
        OperationId(id)
    }

    /// An idle receive.
    #[inline(always)]
    pub fn prepare_receive(&mut self, pattern: Envelope, into: Buffer) -> OperationId {
        let (id, receive) = self.state.operations.insert_with(Stage::Idle, into);
        receive.envelope = pattern;
        OperationId(id)
    }

    /// Starts an idle receive.
    #[inline(always)]
    pub fn start_receive(&mut self, OperationId(id): OperationId) {
        let receive = &mut self.state.operations[id];
        (receive.stage, receive.peer) = (Stage::Posted, self.state.me);
        let pattern = receive.envelope;
        self.post(pattern, id);
    }

    #[inline(always)]
    fn post(&mut self, pattern: Envelope, receive: u32) {
        let mut context = self.state.matcher.of(pattern.context);
        if context.has_nothing_for_receives() { context.post(pattern, receive) } else { self.match_or_post(receive) }
    }

    #[inline(never)]
    fn match_or_post(&mut self, receive: u32) {
        let state = &mut self.state;
        let pattern = state.operations[receive].envelope;
        let mut context = state.matcher.of(pattern.context);
        let obstacle = context.is_damaged().then(|| state.failures.against(&pattern)).flatten();
        let is_barred = obstacle.is_some() && state.failures.bar_on(pattern.context).is_some();
        match (if is_barred { None } else { context.take_unexpected(&pattern) }, obstacle) {
            (Some(message), _) => {
                state.hand_over(message, receive);
                self.flush();
            }
            (None, Some(obstacle)) => state.fail(receive, obstacle.into()),
            (None, None) => context.post(pattern, receive),
        }
    }

    /// The envelope and size of the message that a receive with this pattern would get.
    #[inline(always)]
    pub fn probe(&mut self, pattern: &Envelope) -> Option<(Envelope, usize)> {
        let message = &self.state.messages[self.state.matcher.of(pattern.context).first_unexpected(pattern)? as usize];
        Some((message.envelope, message.size))
    }

    /// Like `probe`, and keeps the message for `receive_claimed`.
    pub fn claim(&mut self, pattern: &Envelope) -> Option<(Envelope, usize, MessageId)> {
        let id = self.state.matcher.of(pattern.context).take_unexpected(pattern)?;
        let message = &mut self.state.messages[id as usize];
        message.claimed = true;
        Some((message.envelope, message.size, MessageId(id)))
    }

    pub fn receive_claimed(&mut self, message: MessageId, into: Buffer) -> OperationId {
        let id = self.prepare_receive(self.state.messages[message.0 as usize].envelope, into);
        self.state.hand_over(message.0, id.0);
        self.flush();
        id
    }
}

impl<X> State<X> {
    /// Counts a frame that is about to be taken outside of progress, so that a steady stream starves no other peer.
    #[inline(always)]
    fn is_progress_due(&mut self) -> bool {
        self.receives_at_once.checked_add(1).map(|count| self.receives_at_once = count).is_none()
    }
}
