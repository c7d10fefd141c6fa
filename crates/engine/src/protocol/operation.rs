//! A send or a receive that is under way.

use std::task::Waker;

use ferry_datatype::{Buffer, Reduction};
use slab::Slab;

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

/// Makes a receive reduce what arrives with `own`, and store the result.
pub struct Combine {
    pub reduction: Reduction,
    pub incoming_is_left: bool,
    pub own: Buffer,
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
    pub synchronous: bool,
    /// The message's size, which for a receive may exceed the buffer's.
    pub size: usize,
    /// The bytes that travel, and how many of them have.
    pub due: usize,
    pub moved: usize,
    pub waiter: Waiter,
}

impl Operation {
    #[inline(always)]
    pub fn new(stage: Stage, peer: Peer, envelope: Envelope, buffer: Buffer) -> Self {
        let (size, waiter) = (buffer.len(), Waiter::Polls);
        Self { buffer, combine: None, envelope, peer, stage, synchronous: false, size, due: size, moved: 0, waiter }
    }

    /// Takes the next bytes of the message, dropping those beyond the buffer. Returns whether they were the last.
    #[inline(always)]
    pub fn store(&mut self, bytes: &[u8]) -> bool {
        let room = self.buffer.len().saturating_sub(self.moved);
        let kept = &bytes[..bytes.len().min(room)];
        match &self.combine {
            _ if kept.is_empty() => {}
            None => self.buffer.unpack(self.moved, kept),
            Some(combine) => {
                combine.reduction.combine_bytes(kept, combine.incoming_is_left, &combine.own, &self.buffer, self.moved)
            }
        }
        self.moved += bytes.len();
        self.moved >= self.due
    }

    #[inline(always)]
    pub fn outcome(&self) -> Option<Outcome> {
        let (room, Envelope { source, tag, .. }) = (self.buffer.len(), self.envelope);
        let (len, ending) = match self.stage {
            Stage::Done if self.size <= room => (self.size, Ending::Delivered),
            Stage::Done => (room, Ending::Failed(Fault::Truncated { sent: self.size, room })),
            Stage::Cancelled => (0, Ending::Cancelled),
            _ => return None,
        };
        Some(Outcome { source, tag, len, ending })
    }
}

#[derive(Default)]
pub(super) struct Operations(Slab<Operation>);

impl Operations {
    #[inline(always)]
    pub fn insert(&mut self, operation: Operation) -> u32 {
        self.0.insert(operation) as u32
    }

    #[inline(always)]
    pub fn remove(&mut self, id: u32) {
        self.0.remove(id as usize);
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
        &self.0[id as usize]
    }
}

impl std::ops::IndexMut<u32> for Operations {
    #[inline(always)]
    fn index_mut(&mut self, id: u32) -> &mut Operation {
        &mut self.0[id as usize]
    }
}
