//! What is outstanding, for the report of a hang, and costly checks of sends.

use std::hash::Hasher;

use ferry_datatype::{Buffer, Datatype, Predefined, Source};
use rustc_hash::FxHasher;

use super::operation::{Manner, Operation, Stage};
use super::unexpected::Body;
use super::{Engine, Entry, State};
use crate::{Envelope, Peer, Wire};

/// In place of a type signature that matches any.
pub const UNTYPED: u64 = 0;

#[derive(Clone, Copy, Debug)]
pub struct Outstanding {
    pub is_send: bool,
    /// This process, for a receive that has not matched.
    pub peer: Peer,
    pub envelope: Envelope,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Finding {
    /// Each side's type, where it is made of only one.
    TypesDiffer {
        sent: Option<Predefined>,
        received: Option<Predefined>,
    },
    BufferChanged,
}

impl<W, X> Engine<W, X> {
    pub fn unfinished(&self) -> impl Iterator<Item = Outstanding> {
        self.state.operations.unfinished(|_| true).into_iter().map(|id| {
            let Operation { stage, peer, envelope, source, tag, .. } = self.state.operations[id];
            let envelope = if stage == Stage::Receiving { Envelope { source, tag, ..envelope } } else { envelope };
            Outstanding { is_send: !matches!(stage, Stage::Posted | Stage::Receiving), peer, envelope }
        })
    }

    /// The sends of other processes that have come and not been received.
    pub fn unreceived(&self) -> impl Iterator<Item = Outstanding> {
        let messages = self.state.messages.iter().filter(|(_, message)| !matches!(message.body, Body::Lost));
        messages.map(|(_, message)| Outstanding { is_send: true, peer: message.from, envelope: message.envelope })
    }

    /// The bytes of the message that a receive would get, if they are all here.
    pub fn look_at_whole(&mut self, pattern: &Envelope) -> Option<&[u8]> {
        let message = &self.state.messages[self.state.matcher.of(pattern.context).first_unexpected(pattern)? as usize];
        let Body::Eager(bytes) = &message.body else { return None };
        message.is_whole().then_some(bytes)
    }

    /// Like `look_at_whole`, and receives it.
    pub fn take_whole(&mut self, pattern: &Envelope) -> Option<Vec<u8>>
    where
        W: Wire,
        X: Default,
    {
        let room = Buffer::zeroed(self.look_at_whole(pattern)?.len()).ok()?;
        let receive = self.receive(*pattern, room, None);
        let mut entry = self.entry(receive);
        let bytes = entry.take_buffer().to_vec();
        entry.remove();
        Some(bytes)
    }
}

impl<X> Entry<'_, X> {
    /// The source and the tag of the message that a receive has matched.
    pub fn matched(&self) -> Option<(i32, i32)> {
        let Operation { stage, source, tag, .. } = *self.operation;
        matches!(stage, Stage::Receiving | Stage::Done | Stage::Truncated).then_some((source, tag))
    }
}

impl<X> State<X> {
    #[cold]
    pub(super) fn audit_send(&mut self, id: u32) {
        let send = &mut self.operations[id];
        if send.manner != Manner::Unasked && self.observer.audits(&send.envelope) {
            send.manner = Manner::Synchronous;
            self.checksums.insert(id, checksum(send.buffer.source()));
        } else {
            self.checksums.remove(&id);
        }
    }

    pub(super) fn expected_signature(&self, receive: u32, size: usize) -> u64 {
        if self.watch.audit {
            type_signature(self.operations[receive].buffer.source().datatype(), size)
        } else {
            UNTYPED
        }
    }

    #[cold]
    pub(super) fn audit_acceptance(&mut self, id: u32, size: usize, expected: u64) {
        let send = &self.operations[id];
        let Some(before) = self.checksums.remove(&id) else { return };
        let (datatype, report) =
            (send.buffer.source().datatype(), |finding| self.observer.finding(send.peer, send.envelope, finding));
        let own = type_signature(datatype, size);
        if own != expected && own != UNTYPED && expected != UNTYPED {
            let is_expected = |&basic: &Predefined| type_signature(&Datatype::predefined(basic), size) == expected;
            let received = Predefined::ALL.iter().copied().find(is_expected);
            report(Finding::TypesDiffer { sent: datatype.uniform(), received });
        }
        // A program may send bytes that it never set.
        let _quiet = ferry_os::memory_tools::Quiet::begin();
        if checksum(send.buffer.source()) != before {
            report(Finding::BufferChanged);
        }
    }
}

/// Of the first `size` bytes of a run of items.
pub fn type_signature(datatype: &Datatype, size: usize) -> u64 {
    let whole = |datatype: &Datatype| match size.checked_rem(datatype.size()) {
        Some(0) => datatype.signature_hash(size / datatype.size()),
        _ => UNTYPED,
    };
    match datatype.uniform() {
        Some(Predefined::Byte | Predefined::Packed) => UNTYPED,
        Some(basic) => whole(&Datatype::predefined(basic)),
        None => whole(datatype),
    }
}

pub fn checksum(buffer: Source<'_>) -> u64 {
    let (mut hasher, mut room) = (FxHasher::default(), [0; 4096]);
    for offset in (0..buffer.len()).step_by(room.len()) {
        let part = &mut room[..(buffer.len() - offset).min(4096)];
        buffer.pack(offset, part);
        hasher.write(part);
    }
    hasher.finish()
}
