//! What is outstanding, for the report of a hang, and costly checks of sends.

use std::hash::Hasher;

use ferry_datatype::{Datatype, Predefined, Source};
use rustc_hash::FxHasher;

use super::operation::{Manner, Operation, Stage};
use super::unexpected::Body;
use super::{Engine, State};
use crate::{Envelope, Peer};

/// In place of a type signature that matches any.
const UNTYPED: u64 = 0;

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
        if self.watch.audit { signature(self.operations[receive].buffer.source().datatype(), size) } else { UNTYPED }
    }

    #[cold]
    pub(super) fn audit_acceptance(&mut self, id: u32, size: usize, expected: u64) {
        let send = &self.operations[id];
        let Some(before) = self.checksums.remove(&id) else { return };
        let (datatype, report) =
            (send.buffer.source().datatype(), |finding| self.observer.finding(send.peer, send.envelope, finding));
        let own = signature(datatype, size);
        if own != expected && own != UNTYPED && expected != UNTYPED {
            let is_expected = |&basic: &Predefined| signature(&Datatype::predefined(basic), size) == expected;
            let received = Predefined::ALL.iter().copied().find(is_expected);
            report(Finding::TypesDiffer { sent: datatype.uniform(), received });
        }
        if checksum(send.buffer.source()) != before {
            report(Finding::BufferChanged);
        }
    }
}

/// Of the first `size` bytes of a run of items.
fn signature(datatype: &Datatype, size: usize) -> u64 {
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

fn checksum(buffer: Source<'_>) -> u64 {
    let (mut hasher, mut room) = (FxHasher::default(), [0; 4096]);
    for offset in (0..buffer.len()).step_by(room.len()) {
        let part = &mut room[..(buffer.len() - offset).min(4096)];
        buffer.pack(offset, part);
        hasher.write(part);
    }
    hasher.finish()
}
