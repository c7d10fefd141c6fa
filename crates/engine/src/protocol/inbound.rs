//! The receiving side.

use ferry_datatype::{Buffer, Room, append};
use smallvec::SmallVec;

use super::frame::Frame;
use super::operation::{Operation, Stage};
use super::{Combine, Engine, Notice, Obstacle, OperationId, State};
use crate::{Envelope, Header, Peer, Wire};

/// Programs count on a message below this size being buffered, so such messages have an allowance of their own.
const SHORT: usize = 8 << 10;

/// A message that a matched probe has claimed.
#[derive(Debug, PartialEq, Eq)]
pub struct MessageId(u32);

/// A message that came before its receive.
pub(super) struct Message {
    pub envelope: Envelope,
    pub from: Peer,
    size: usize,
    pub body: Body,
    /// Taken off the queue by a matched probe.
    pub claimed: bool,
}

pub(super) enum Body {
    /// What has come so far.
    Eager(SmallVec<[u8; 32]>),
    Offered {
        send: u32,
    },
    /// The sender died before all of it came.
    Lost,
}

impl Message {
    pub fn is_whole(&self) -> bool {
        matches!(&self.body, Body::Eager(bytes) if bytes.len() == self.size)
    }

    /// Its size, if it takes memory here.
    pub fn held(&self) -> Option<usize> {
        matches!(self.body, Body::Eager(_)).then_some(self.size)
    }
}

/// Where the rest of a peer's current eager message goes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Assembling {
    Receive(u32),
    Message(u32),
}

/// The result of trying to receive with no operation.
pub enum Direct {
    Done {
        tag: i32,
        len: usize,
    },
    /// Nothing has come yet.
    Retry,
    /// Only a posted receive will do.
    Post,
}

impl<W: Wire> Engine<W> {
    /// Receives straight from the wire, if nothing else is pending and the peer's next frame is the whole message.
    #[inline(always)]
    pub fn receive_direct(&mut self, from: Peer, pattern: Envelope, into: impl Room) -> Direct {
        let state = &mut self.state;
        if !(state.posted.is_empty() && state.unexpected.is_empty() && state.backlogged.is_empty()) {
            return Direct::Post;
        }
        let mut result = Direct::Post;
        let arrived = self.wire.peek(
            from,
            #[inline(always)]
            |header, payload| match Frame::whole_message(header, payload) {
                // Equality comes first only because it takes fewer instructions.
                Some(envelope)
                    if (pattern == envelope || pattern.accepts(&envelope))
                        && payload.len() <= into.room()
                        && state.may_skip_progress() =>
                {
                    into.fill_start(payload);
                    result = Direct::Done { tag: envelope.tag, len: payload.len() };
                    true
                }
                _ => false,
            },
        );
        if arrived.is_some() { result } else { Direct::Retry }
    }

    /// Gives the peer's next whole messages to the posted receives, so that a later one may be received directly.
    /// That pays only where the receiver is the slower side.
    #[inline(always)]
    pub fn catch_up_with(&mut self, from: Peer) {
        if !self.state.posted.is_empty() && self.wire.is_well_ahead(from) && self.state.may_skip_progress() {
            self.deliver_expected(from);
        }
    }

    #[inline(never)]
    fn deliver_expected(&mut self, from: Peer) {
        let mut deliver = |header: &Header, payload: &[u8]| {
            let expected = Frame::whole_message(header, payload)
                .and_then(|envelope| Some((self.state.posted.take_first(&envelope)?, envelope)));
            expected
                .map(|(receive, envelope)| self.state.begin_eager(receive, from, envelope, payload.len(), payload))
                .is_some()
        };
        while self.wire.peek(from, &mut deliver) == Some(true) {}
    }

    #[inline(always)]
    pub fn receive(&mut self, pattern: Envelope, into: Buffer, combine: Option<Box<Combine>>) -> OperationId {
        let state = &mut self.state;
        let (id, receive) = state.operations.insert(Stage::Posted, state.me, pattern, into);
        if combine.is_some() {
            receive.combine = combine;
        }
        if state.unexpected.is_empty() {
            state.posted.push(pattern, id);
        } else {
            self.match_or_post(id);
        }
        OperationId(id)
    }

    #[inline(never)]
    fn match_or_post(&mut self, receive: u32) {
        let pattern = self.state.operations[receive].envelope;
        let obstacle = self.state.failures.against(&pattern);
        let is_barred = obstacle.is_some() && self.bar_on(pattern.context).is_some();
        match if is_barred { None } else { self.state.unexpected.take(&pattern) } {
            Some(message) => {
                self.state.hand_over(message, receive);
                self.flush();
            }
            None => match obstacle {
                Some(obstacle) => self.state.operations.end(receive, Stage::Failed(obstacle)),
                None => self.state.posted.push(pattern, receive),
            },
        }
    }

    /// The envelope and size of the message that a receive with this pattern would get.
    pub fn probe(&mut self, pattern: &Envelope) -> Option<(Envelope, usize)> {
        let message = &self.state.messages[self.state.unexpected.first(pattern)? as usize];
        Some((message.envelope, message.size))
    }

    /// Like `probe`, and keeps the message for `receive_claimed`.
    pub fn claim(&mut self, pattern: &Envelope) -> Option<(Envelope, usize, MessageId)> {
        let id = self.state.unexpected.take(pattern)?;
        let message = &mut self.state.messages[id as usize];
        message.claimed = true;
        Some((message.envelope, message.size, MessageId(id)))
    }

    pub fn receive_claimed(&mut self, message: MessageId, into: Buffer) -> OperationId {
        let Message { from, envelope, .. } = self.state.messages[message.0 as usize];
        let (id, _) = self.state.operations.insert(Stage::Posted, from, envelope, into);
        self.state.hand_over(message.0, id);
        self.flush();
        OperationId(id)
    }
}

impl State {
    /// False now and then, until progress is made, so that a steady stream from one peer does not starve the others.
    #[inline(always)]
    fn may_skip_progress(&mut self) -> bool {
        self.direct_receives.checked_add(1).map(|count| self.direct_receives = count).is_some()
    }

    #[inline(always)]
    pub(super) fn deliver(&mut self, from: Peer, header: &Header, payload: &[u8]) {
        match Frame::whole_message(header, payload) {
            Some(envelope) => self.on_eager(from, envelope, payload.len(), payload),
            None => self.deliver_other(from, header, payload),
        }
    }

    #[inline(never)]
    fn deliver_other(&mut self, from: Peer, header: &Header, payload: &[u8]) {
        match Frame::decode(header).expect("the peer runs the same version of Ferry") {
            Frame::Eager { envelope, size } => self.on_eager(from, envelope, size, payload),
            Frame::Numbered { envelope, size } => match self.take_posted(from, envelope, size) {
                Some(receive) => self.begin_eager(receive, from, envelope, size, payload),
                None => self.keep_eager(from, envelope, size, payload),
            },
            Frame::Unsent => self.if_numbering(|numbering| _ = numbering.arrived(from)),
            Frame::More => self.on_more(from, payload),
            Frame::Offer { envelope, size } => {
                let send = u32::from_le_bytes(payload.try_into().expect("an offer names its send"));
                match self.take_posted(from, envelope, size) {
                    Some(receive) => self.accept(receive, from, envelope, size, send),
                    None => self.keep_offer(from, envelope, size, send),
                }
            }
            Frame::Accept { send, receive, size, signature } => {
                if self.audit.is_some() {
                    self.audit_acceptance(send, size, signature);
                }
                self.on_accept(from, send, receive, size)
            }
            Frame::Data { receive } => _ = self.store(receive, payload),
            Frame::Withdraw { send } => self.on_withdraw(from, send),
            Frame::Withdrawn { send } => self.on_withdrawn(send),
            Frame::Pause { size } => self.links[from.index()].paused = Some(size),
            Frame::Resume => self.links[from.index()].paused = None,
            Frame::Revoke { context } => self.failures.revocations.push((from, context)),
        }
    }

    fn take_posted(&mut self, from: Peer, envelope: Envelope, size: usize) -> Option<u32> {
        self.posted.take(&envelope).inspect(|_| self.if_numbering(|numbering| numbering.matched(from, envelope, size)))
    }

    #[inline(always)]
    fn on_eager(&mut self, from: Peer, envelope: Envelope, size: usize, start: &[u8]) {
        match self.posted.take(&envelope) {
            Some(receive) => self.begin_eager(receive, from, envelope, size, start),
            None => self.keep_eager(from, envelope, size, start),
        }
    }

    #[inline(always)]
    fn begin_eager(&mut self, receive: u32, from: Peer, envelope: Envelope, size: usize, start: &[u8]) {
        self.matched(receive, from, envelope, size).due = size;
        if !self.store(receive, start) {
            self.links[from.index()].assembling = Some(Assembling::Receive(receive));
        }
    }

    fn on_more(&mut self, from: Peer, payload: &[u8]) {
        let finished = match self.links[from.index()].assembling.expect("more follows an eager frame") {
            Assembling::Receive(receive) => self.store(receive, payload),
            Assembling::Message(id) => {
                let Message { body: Body::Eager(bytes), size, .. } = &mut self.messages[id as usize] else {
                    unreachable!("only eager messages are assembled")
                };
                append(bytes, payload);
                bytes.len() == *size
            }
        };
        if finished {
            self.links[from.index()].assembling = None;
        }
    }

    /// Returns whether that completed the receive.
    #[inline(always)]
    fn store(&mut self, receive: u32, bytes: &[u8]) -> bool {
        let finished = self.operations[receive].store(bytes);
        self.completed_receive = finished;
        if finished {
            self.operations.end(receive, Stage::Done);
        }
        finished
    }

    #[inline(always)]
    fn matched(&mut self, receive: u32, from: Peer, envelope: Envelope, size: usize) -> &mut Operation {
        let operation = &mut self.operations[receive];
        (operation.stage, operation.peer, operation.envelope, operation.size) =
            (Stage::Receiving, from, envelope, size);
        operation
    }

    fn accept(&mut self, receive: u32, from: Peer, envelope: Envelope, size: usize, send: u32) {
        let to_myself = from == self.me;
        let operation = self.matched(receive, from, envelope, size);
        operation.due = size.min(operation.buffer.len());
        let mut size = operation.due;
        if to_myself && operation.combine.is_none() {
            self.operations[receive].buffer.copy_from(&self.operations[send].buffer);
            size = 0;
        }
        self.answer(from, Frame::Accept { send, receive, size, signature: self.expected_signature(receive, size) });
        if size == 0 {
            self.operations.end(receive, Stage::Done);
        }
    }

    #[inline(never)]
    fn keep_eager(&mut self, from: Peer, envelope: Envelope, size: usize, start: &[u8]) {
        let mut bytes = SmallVec::with_capacity(size);
        append(&mut bytes, start);
        let id = self.keep(from, envelope, size, Body::Eager(bytes));
        let link = &mut self.links[from.index()];
        if start.len() < size {
            link.assembling = Some(Assembling::Message(id));
        }
        self.unexpected_bytes += size + size_of::<Message>();
        self.short_bytes += if size < SHORT { size + size_of::<Message>() } else { 0 };
        let size = if self.short_bytes > self.limits.unexpected { 0 } else { SHORT };
        if self.unexpected_bytes > self.limits.unexpected && link.held_back.is_none_or(|asked| size < asked) {
            self.held_back.extend(link.held_back.replace(size).is_none().then_some(from));
            self.answer(from, Frame::Pause { size });
            self.notify(Notice::Paused { sender: from, unexpected_bytes: self.unexpected_bytes });
        }
    }

    fn keep_offer(&mut self, from: Peer, envelope: Envelope, size: usize, send: u32) {
        let id = self.keep(from, envelope, size, Body::Offered { send });
        if let Some(offers) = &mut self.offers {
            offers.insert((from.index(), send), id);
        }
    }

    pub(super) fn keep(&mut self, from: Peer, envelope: Envelope, size: usize, body: Body) -> u32 {
        if !matches!(body, Body::Lost) {
            let id = self.messages.vacant_key() as u32;
            self.if_numbering(|numbering| numbering.kept(from, id));
            self.notify(Notice::Unexpected { from, envelope, size });
        }
        let id = self.messages.insert(Message { envelope, from, size, body, claimed: false }) as u32;
        self.unexpected.push(envelope, id);
        id
    }

    /// Gives a message that came early to its receive.
    fn hand_over(&mut self, message: u32, receive: u32) {
        let Message { envelope, from, size, body, .. } = self.messages.remove(message as usize);
        self.if_numbering(|numbering| numbering.handed_over(message, from, envelope, size));
        match body {
            Body::Offered { send } => self.accept(receive, from, envelope, size, send),
            Body::Eager(bytes) => {
                self.begin_eager(receive, from, envelope, size, &bytes);
                self.release_unexpected([size]);
            }
            Body::Lost => {
                self.matched(receive, from, envelope, size);
                self.operations.end(receive, Stage::Failed(Obstacle::PeerFailed));
            }
        }
    }

    /// Takes the sizes of messages that are held no longer.
    pub(super) fn release_unexpected(&mut self, sizes: impl IntoIterator<Item = usize>) {
        for size in sizes {
            self.unexpected_bytes -= size + size_of::<Message>();
            self.short_bytes -= if size < SHORT { size + size_of::<Message>() } else { 0 };
        }
        if self.unexpected_bytes <= self.limits.unexpected / 2 {
            self.resume_senders();
        }
    }

    fn resume_senders(&mut self) {
        while let Some(peer) = self.held_back.pop() {
            self.links[peer.index()].held_back = None;
            self.answer(peer, Frame::Resume);
        }
    }
}
