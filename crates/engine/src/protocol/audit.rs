//! What is outstanding, for the report of a hang, and costly checks of sends.

use std::hash::Hasher;

use ferry_datatype::{Buffer, Datatype, Predefined};
use rustc_hash::{FxHashMap, FxHasher};

use super::inbound::Body;
use super::operation::{Manner, Operation, Stage};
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

/// Both are called from within the engine, so they must not enter it.
#[derive(Clone, Copy)]
pub struct Auditor {
    pub covers: fn(&Envelope) -> bool,
    pub report: fn(Peer, Envelope, Finding),
}

pub(super) struct Audit {
    auditor: Auditor,
    /// By send.
    checksums: FxHashMap<u32, u64>,
}

impl<W> Engine<W> {
    /// Makes the sends that it covers wait for their receives, whose answers bring the type signature that they expect.
    pub fn audit(&mut self, auditor: Auditor) {
        self.state.audit = Some(Box::new(Audit { auditor, checksums: FxHashMap::default() }));
        self.state.sent_at_once_below = 0;
    }

    pub fn unfinished(&self) -> impl Iterator<Item = Outstanding> {
        self.state.operations.unfinished(|_| true).into_iter().map(|id| {
            let Operation { stage, peer, envelope, .. } = self.state.operations[id];
            Outstanding { is_send: !matches!(stage, Stage::Posted | Stage::Receiving), peer, envelope }
        })
    }

    /// The sends of other processes that have come and not been received.
    pub fn unreceived(&self) -> impl Iterator<Item = Outstanding> {
        let messages = self.state.messages.iter().filter(|(_, message)| !matches!(message.body, Body::Lost));
        messages.map(|(_, message)| Outstanding { is_send: true, peer: message.from, envelope: message.envelope })
    }
}

impl State {
    #[cold]
    pub(super) fn audit_send(&mut self, id: u32) {
        let (Some(audit), send) = (&mut self.audit, &mut self.operations[id]) else { return };
        if send.manner != Manner::Unasked && (audit.auditor.covers)(&send.envelope) {
            send.manner = Manner::Synchronous;
            audit.checksums.insert(id, checksum(&send.buffer));
        } else {
            audit.checksums.remove(&id);
        }
    }

    pub(super) fn expected_signature(&self, receive: u32, size: usize) -> u64 {
        if self.audit.is_some() { signature(self.operations[receive].buffer.datatype(), size) } else { UNTYPED }
    }

    #[cold]
    pub(super) fn audit_acceptance(&mut self, id: u32, size: usize, expected: u64) {
        let (Some(audit), send) = (&mut self.audit, &self.operations[id]) else { return };
        let Some(before) = audit.checksums.remove(&id) else { return };
        let (datatype, report) =
            (send.buffer.datatype(), |finding| (audit.auditor.report)(send.peer, send.envelope, finding));
        let own = signature(datatype, size);
        if own != expected && own != UNTYPED && expected != UNTYPED {
            let is_expected = |&basic: &Predefined| signature(&Datatype::predefined(basic), size) == expected;
            let received = Predefined::ALL.iter().copied().find(is_expected);
            report(Finding::TypesDiffer { sent: datatype.uniform(), received });
        }
        if checksum(&send.buffer) != before {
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

fn checksum(buffer: &Buffer) -> u64 {
    let (mut hasher, mut room) = (FxHasher::default(), [0; 4096]);
    for offset in (0..buffer.len()).step_by(room.len()) {
        let part = &mut room[..(buffer.len() - offset).min(4096)];
        buffer.pack(offset, part);
        hasher.write(part);
    }
    hasher.finish()
}
