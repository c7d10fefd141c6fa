//! Frames that arrive.

use std::ops::Deref;

use ferry_datatype::append;
use ferry_os::out_of_line;

use super::State;
use super::frame::Frame;
use super::operation::{Operation, Stage};
use super::sink::News;
use super::unexpected::{Body, Enclosure, Message};
use crate::{Envelope, GRAIN, Header, Peer};

/// Where the rest of a peer's current eager message goes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Assembling {
    Receive(u32),
    Message(u32),
}

impl<X> State<X> {
    #[inline(always)]
    pub(super) fn deliver(&mut self, from: Peer, header: &Header, payload: &[u8]) {
        match Frame::whole_message(header, payload) {
            Some(envelope) => (self.has_more_posted, self.news) = self.on_message(from, envelope, payload),
            None => self.deliver_other(from, header, payload),
        }
    }

    #[inline(never)]
    fn deliver_other(&mut self, from: Peer, header: &Header, payload: &[u8]) {
        match Frame::decode(header).expect("the peer runs the same version of Ferry") {
            Frame::Eager { envelope, size } | Frame::Numbered { envelope, size } => {
                match self.take_posted(from, envelope, size) {
                    Some(receive) => self.begin_eager(receive, from, envelope, size, payload),
                    None => self.keep_eager(from, envelope, size, payload),
                }
            }
            Frame::Unsent => self.if_numbering(|numbering| _ = numbering.arrived(from)),
            Frame::More => self.on_more(from, payload),
            frame @ (Frame::Offer { envelope, size } | Frame::FilledOffer { envelope, size }) => {
                let (&send, rest) = payload.split_first_chunk().expect("an offer names its send");
                let (send, enclosure) = (
                    u32::from_le_bytes(send),
                    match frame {
                        Frame::Offer { .. } if !rest.is_empty() => Enclosure::Key(rest),
                        Frame::FilledOffer { .. } if rest.len() == size => Enclosure::Data(rest),
                        _ => Enclosure::Nothing,
                    },
                );
                match self.take_posted(from, envelope, size) {
                    Some(receive) => self.accept(receive, from, envelope, size, send, enclosure),
                    None => self.keep_offer(from, envelope, size, send, enclosure),
                }
                self.news = News::Other.only_if(self.messages.len() <= 1);
            }
            Frame::Accept { send, receive, size, signature } => {
                if self.watch.audit {
                    self.audit_acceptance(send, size, signature);
                }
                (self.news, self.has_more_posted) = (News::Other, false);
                self.on_accept(from, send, receive, size)
            }
            Frame::Data { receive } => _ = self.store(receive, payload),
            Frame::Withdraw { send } => self.on_withdraw(from, send),
            Frame::Withdrawn { send } => self.on_withdrawn(send),
            Frame::Pause { size } => self.set_paused(from, Some(size)),
            Frame::Resume => self.set_paused(from, None),
            Frame::Revoke { context } => self.failures.revocations.push((from, context)),
            Frame::Active { context, rank } => {
                // A short batch tends to have its signal right behind it.
                (self.news, self.has_more_posted) = (News::Other.only_if(payload.len() > 2 * GRAIN), false);
                self.on_active(context, rank, payload)
            }
        }
    }

    fn take_posted(&mut self, from: Peer, envelope: Envelope, size: usize) -> Option<u32> {
        let mut context = self.matcher.of(envelope.context);
        let receive = context.take_posted(envelope);
        self.has_more_posted = context.has_posted();
        receive.inspect(|_| self.if_numbering(|numbering| numbering.matched(from, envelope, size)))
    }

    /// For a message that came in one frame. Also returns whether its context has more receives.
    #[inline(always)]
    pub(super) fn on_message(&mut self, from: Peer, envelope: Envelope, bytes: &[u8]) -> (bool, News) {
        let mut context = self.matcher.of(envelope.context);
        let Some(receive) = context.take_posted(envelope) else {
            return out_of_line(move || {
                self.keep_eager(from, envelope, bytes.len(), bytes);
                (false, News::Other.only_if(self.messages.len() == 1))
            });
        };
        let has_more_posted = context.has_posted();
        self.latest_sender = from;
        let operation = &mut self.operations[receive];
        if operation.combine.is_some() || bytes.len() > operation.buffer.len() {
            out_of_line(move || self.begin_eager(receive, from, envelope, bytes.len(), bytes));
            return (has_more_posted, News::Receive);
        }
        (operation.source, operation.tag, operation.size) = (envelope.source, envelope.tag, bytes.len());
        let must_tell = operation.end(Stage::Done);
        operation.buffer.target().unpack(0, bytes);
        if must_tell {
            self.operations.tell_waiter(receive);
        }
        (has_more_posted, News::Receive)
    }

    #[inline(always)]
    pub(super) fn begin_eager(&mut self, receive: u32, from: Peer, envelope: Envelope, size: usize, start: &[u8]) {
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
        let last_stage = self.operations[receive].store(bytes);
        let is_complete = last_stage.inspect(|&stage| self.operations.end(receive, stage)).is_some();
        self.news = News::Receive.only_if(is_complete);
        is_complete
    }

    #[inline(always)]
    pub(super) fn matched(&mut self, receive: u32, from: Peer, envelope: Envelope, size: usize) -> &mut Operation<X> {
        let operation = &mut self.operations[receive];
        (operation.stage, operation.peer, self.latest_sender) = (Stage::Receiving, from, from);
        (operation.source, operation.tag, operation.size, operation.moved) = (envelope.source, envelope.tag, size, 0);
        operation
    }

    pub(super) fn accept(
        &mut self,
        receive: u32,
        from: Peer,
        envelope: Envelope,
        size: usize,
        send: u32,
        enclosure: Enclosure<impl Deref<Target = [u8]>>,
    ) {
        let to_myself = from == self.me;
        let operation = self.matched(receive, from, envelope, size);
        operation.due = size.min(operation.buffer.len());
        let mut size = operation.due;
        if to_myself && operation.combine.is_none() {
            let [receive, send] = self.operations.two(receive, send);
            receive.buffer.target().copy_from(send.buffer.source());
            size = 0;
        } else if let Enclosure::Data(data) = &enclosure
            && !self.watch.audit
        {
            self.operations[receive].store(data);
            size = 0;
        } else if let Enclosure::Key(key) = &enclosure
            && size > 0
            && self.operations[receive].combine.is_none()
            && !self.watch.audit
        {
            return self.plan_fetch(from, receive, send, key);
        }
        self.answer(from, Frame::Accept { send, receive, size, signature: self.expected_signature(receive, size) });
        if size == 0 {
            self.operations.end(receive, self.operations[receive].last_stage());
        }
    }
}
