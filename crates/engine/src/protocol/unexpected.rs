//! Messages that come before their receives, and the credit that bounds their memory.

use ferry_datatype::append;
use smallvec::SmallVec;

use super::frame::Frame;
use super::inbound::Assembling;
use super::operation::Stage;
use super::{Notice, State};
use crate::{Envelope, Peer};

/// Programs count on a message below this size being buffered, so such messages have an allowance of their own.
const SHORT: usize = 8 << 10;

/// The data of filled offers is kept only while fewer messages wait, and so needs no credit.
const FEW: usize = 64;

/// A message that came before its receive.
pub(super) struct Message {
    pub envelope: Envelope,
    pub from: Peer,
    pub size: usize,
    pub body: Body,
    /// Taken off the queue by a matched probe.
    pub claimed: bool,
}

pub(super) enum Body {
    /// What has come so far.
    Eager(SmallVec<[u8; 32]>),
    Offered {
        send: u32,
        enclosure: Enclosure<Box<[u8]>>,
    },
    /// The sender died before all of it came.
    Lost,
}

/// What came with an offer.
pub(super) enum Enclosure<B> {
    Nothing,
    Key(B),
    Data(B),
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

impl<X> State<X> {
    #[inline(never)]
    pub(super) fn keep_eager(&mut self, from: Peer, envelope: Envelope, size: usize, start: &[u8]) {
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

    pub(super) fn keep_offer(
        &mut self,
        from: Peer,
        envelope: Envelope,
        size: usize,
        send: u32,
        enclosure: Enclosure<&[u8]>,
    ) {
        let enclosure = match enclosure {
            Enclosure::Key(key) => Enclosure::Key(key.into()),
            Enclosure::Data(data) if self.messages.len() < FEW => Enclosure::Data(data.into()),
            Enclosure::Data(_) | Enclosure::Nothing => Enclosure::Nothing,
        };
        let id = self.keep(from, envelope, size, Body::Offered { send, enclosure });
        if let Some(offers) = &mut self.offers {
            offers.insert((from.index(), send), id);
        }
    }

    fn keep(&mut self, from: Peer, envelope: Envelope, size: usize, body: Body) -> u32 {
        let id = self.messages.vacant_key() as u32;
        self.if_numbering(|numbering| numbering.kept(from, id));
        self.notify(Notice::Unexpected { from, envelope, size });
        self.messages.insert(Message { envelope, from, size, body, claimed: false });
        self.matcher.of(envelope.context).keep(envelope, id);
        id
    }

    /// Gives a message that came early to its receive.
    pub(super) fn hand_over(&mut self, message: u32, receive: u32) {
        let Message { envelope, from, size, body, .. } = self.messages.remove(message as usize);
        self.if_numbering(|numbering| numbering.handed_over(message, from, envelope, size));
        match body {
            Body::Offered { send, enclosure } => self.accept(receive, from, envelope, size, send, enclosure),
            Body::Eager(bytes) => {
                self.begin_eager(receive, from, envelope, size, &bytes);
                self.release_unexpected([size]);
            }
            Body::Lost => {
                self.matched(receive, from, envelope, size);
                self.operations.end(receive, Stage::PeerFailed);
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
