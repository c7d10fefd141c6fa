//! A send or a receive that is under way.

use std::mem::{ManuallyDrop, forget, replace};
use std::task::Waker;

use ferry_datatype::Buffer;

use super::{Combine, Obstacle};
use crate::{Envelope, Fault, Peer};

/// Names an operation until its outcome is taken or it is detached.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct OperationId(pub(super) u32);

/// How an operation ended. Only `ending` means anything for a send.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Outcome {
    pub source: i32,
    pub tag: i32,
    /// The bytes that were stored.
    pub len: usize,
    pub ending: Ending,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    Delivered,
    Cancelled,
    Failed(Fault),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Stage {
    /// A send of which the peer has seen nothing.
    Queued,
    /// A send that waits to be accepted.
    Offered,
    /// An offer that the user has cancelled, and which may still be accepted.
    Withdrawing,
    Sending,
    /// A receive that waits for a match.
    Posted,
    Receiving,
    Done,
    Cancelled,
    Failed(Obstacle),
    /// The slot holds no operation.
    Vacant,
}

/// Whether a send is offered first.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Manner {
    /// If it is large, or the peer has asked for a pause.
    Standard,
    Synchronous,
    Unasked,
}

pub(super) enum Waiter {
    Polls,
    Task(Waker),
    /// Nobody will ask for the outcome.
    Gone,
}

pub(super) struct Operation {
    pub buffer: Buffer,
    pub combine: Option<Box<Combine>>,
    /// For a receive, the pattern until it matches.
    pub envelope: Envelope,
    pub peer: Peer,
    pub stage: Stage,
    pub manner: Manner,
    /// Where a queued send is in its link.
    pub place: u32,
    /// The message's size, which for a receive may exceed the buffer's.
    pub size: usize,
    /// The bytes that travel, and how many of them have.
    pub due: usize,
    pub moved: usize,
    pub waiter: Waiter,
}

impl Operation {
    fn vacant() -> Self {
        Self {
            buffer: Buffer::empty(),
            combine: None,
            envelope: Envelope { context: 0, source: 0, tag: 0 },
            peer: Peer(0),
            stage: Stage::Vacant,
            manner: Manner::Standard,
            place: 0,
            size: 0,
            due: 0,
            moved: 0,
            waiter: Waiter::Polls,
        }
    }

    /// Takes the next bytes of the message, dropping those beyond the buffer. Returns whether they were the last.
    #[inline(always)]
    pub fn store(&mut self, bytes: &[u8]) -> bool {
        if self.combine.is_none() && self.moved + bytes.len() <= self.buffer.len() {
            self.buffer.unpack(self.moved, bytes);
        } else {
            self.combine_or_truncate(bytes);
        }
        self.moved += bytes.len();
        self.moved >= self.due
    }

    #[inline(never)]
    fn combine_or_truncate(&mut self, bytes: &[u8]) {
        let kept = &bytes[..bytes.len().min(self.buffer.len().saturating_sub(self.moved))];
        match self.combine.as_deref_mut() {
            _ if kept.is_empty() => {}
            None => self.buffer.unpack(self.moved, kept),
            Some(combine) => combine.take(kept, self.moved, &self.buffer),
        }
    }

    #[inline(always)]
    pub fn outcome(&self) -> Option<Outcome> {
        let (room, Envelope { source, tag, .. }) = (self.buffer.len(), self.envelope);
        let (len, ending) = match self.stage {
            Stage::Done if self.size <= room => (self.size, Ending::Delivered),
            Stage::Done => (room, Ending::Failed(Fault::Truncated { sent: self.size, room })),
            Stage::Cancelled => (0, Ending::Cancelled),
            Stage::Failed(obstacle) => (0, Ending::Failed(obstacle.into())),
            _ => return None,
        };
        Some(Outcome { source, tag, len, ending })
    }
}

/// A slab whose slots are filled and emptied in place, which spares a small message two moves of the whole struct.
/// A vacant slot owns nothing.
#[derive(Default)]
pub(super) struct Operations {
    slots: Vec<Operation>,
    free: Vec<u32>,
}

impl Operations {
    /// The caller sets `size` and `due`, and for a send `manner`.
    #[inline(always)]
    pub fn insert(&mut self, stage: Stage, peer: Peer, envelope: Envelope, buffer: Buffer) -> (u32, &mut Operation) {
        // With no clean-up on unwinding, the buffer stays in registers.
        let buffer = ManuallyDrop::new(buffer);
        let id = self.free.pop().unwrap_or_else(|| self.grow());
        let slot = &mut self[id];
        forget(replace(&mut slot.buffer, ManuallyDrop::into_inner(buffer)));
        (slot.stage, slot.peer, slot.envelope, slot.moved) = (stage, peer, envelope, 0);
        (id, slot)
    }

    pub fn any_detached_under_way(&self) -> bool {
        self.slots.iter().any(|slot| matches!(slot.waiter, Waiter::Gone) && slot.stage != Stage::Posted)
    }

    #[cold]
    fn grow(&mut self) -> u32 {
        self.slots.push(Operation::vacant());
        self.slots.len() as u32 - 1
    }

    #[inline(always)]
    pub fn remove(&mut self, id: u32) {
        let slot = &mut self[id];
        slot.stage = Stage::Vacant;
        if slot.buffer.holds_references() || slot.combine.is_some() || !matches!(slot.waiter, Waiter::Polls) {
            Self::clear(slot);
        }
        self.free.push(id);
    }

    pub fn unfinished(&self, wanted: impl Fn(&Operation) -> bool) -> Vec<u32> {
        let is_unfinished = |operation: &Operation| operation.stage != Stage::Vacant && operation.outcome().is_none();
        (0..self.slots.len() as u32).filter(|&id| is_unfinished(&self[id]) && wanted(&self[id])).collect()
    }

    #[inline(never)]
    fn clear(slot: &mut Operation) {
        *slot = Operation::vacant();
    }

    #[inline(always)]
    pub fn end(&mut self, id: u32, stage: Stage) {
        let operation = &mut self[id];
        operation.stage = stage;
        match &operation.waiter {
            Waiter::Polls => {}
            Waiter::Task(waker) => waker.wake_by_ref(),
            Waiter::Gone => self.remove(id),
        }
    }
}

impl std::ops::Index<u32> for Operations {
    type Output = Operation;

    #[inline(always)]
    fn index(&self, id: u32) -> &Operation {
        &self.slots[id as usize]
    }
}

impl std::ops::IndexMut<u32> for Operations {
    #[inline(always)]
    fn index_mut(&mut self, id: u32) -> &mut Operation {
        &mut self.slots[id as usize]
    }
}
