//! A send or a receive, and the one way in which its end is made known.

use std::task::Waker;

use ferry_datatype::{Buffer, Memory};

use super::{Combine, Obstacle};
use crate::{Envelope, Fault, Peer};

/// How an operation ended. A send has [`Envelope::ANY`] for its source and tag.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Outcome {
    pub source: i32,
    pub tag: i32,
    /// The bytes that were stored.
    pub len: usize,
    pub ending: Ending,
}

impl Outcome {
    pub const SENT: Outcome = Outcome { source: Envelope::ANY, tag: Envelope::ANY, len: 0, ending: Ending::Delivered };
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
    Truncated,
    Cancelled,
    PeerFailed,
    Revoked,
    /// Not started, or not yet again.
    Idle,
    /// The slot holds no operation.
    Vacant,
}

impl From<Obstacle> for Stage {
    fn from(obstacle: Obstacle) -> Self {
        if obstacle == Obstacle::Revoked { Stage::Revoked } else { Stage::PeerFailed }
    }
}

/// Whether a send goes by rendezvous: it is offered, and its data follows once a receive has accepted it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Manner {
    /// If it is large, or the peer has asked for a pause.
    Standard,
    Synchronous,
    /// Never, so that it completes even if nothing receives it.
    Unasked,
}

/// Who is told of the end.
pub(super) enum Waiter {
    Polls,
    Task(Waker),
    /// Nobody will ask for the outcome.
    Gone,
}

pub(super) struct Operation<X> {
    pub buffer: Buffer,
    pub combine: Option<Box<Combine>>,
    /// Whether those two may own anything.
    pub holds_references: bool,
    /// For a receive, its pattern.
    pub envelope: Envelope,
    /// For a receive, this process until it matches.
    pub peer: Peer,
    pub stage: Stage,
    pub manner: Manner,
    /// Where a queued send is in its link. In a vacant slot, the next vacant one.
    pub place: u32,
    /// Of the message that a receive has matched, which may be longer than the buffer.
    pub source: i32,
    pub tag: i32,
    pub size: usize,
    /// The bytes that travel, and how many of them have.
    pub due: usize,
    pub moved: usize,
    pub waiter: Waiter,
    pub tenant: X,
}

impl<X> Operation<X> {
    pub fn vacant(next_vacant: u32, tenant: X) -> Self {
        Self {
            buffer: Buffer::default(),
            combine: None,
            holds_references: false,
            envelope: Envelope { context: 0, source: 0, tag: 0 },
            peer: Peer(0),
            stage: Stage::Vacant,
            manner: Manner::Standard,
            place: next_vacant,
            source: 0,
            tag: 0,
            size: 0,
            due: 0,
            moved: 0,
            waiter: Waiter::Polls,
            tenant,
        }
    }

    /// Takes the next bytes of the message, dropping those beyond the buffer. After the last, it gives the receive's stage.
    #[inline(always)]
    pub fn store(&mut self, bytes: &[u8]) -> Option<Stage> {
        let (offset, last_stage) = (self.moved, self.last_stage());
        self.moved += bytes.len();
        let (is_last, mut into) = (self.moved >= self.due, self.buffer.target());
        if self.combine.is_none() && self.moved <= into.len() && into.memory() == Memory::Host {
            into.unpack(offset, bytes);
        } else {
            self.store_otherwise(offset, bytes);
        }
        is_last.then_some(last_stage)
    }

    /// Combines, truncates, or writes to a device.
    #[inline(never)]
    fn store_otherwise(&mut self, offset: usize, bytes: &[u8]) {
        let kept = &bytes[..bytes.len().min(self.buffer.len().saturating_sub(offset))];
        match self.combine.as_deref_mut() {
            _ if kept.is_empty() => {}
            None => {
                self.buffer.write_piece(offset, kept);
                self.holds_references = self.buffer.holds_references();
            }
            Some(combine) => combine.take(kept, offset, self.buffer.target()),
        }
    }

    /// Returns whether a waiter has to be told.
    #[inline(always)]
    pub fn end(&mut self, stage: Stage) -> bool {
        self.stage = stage;
        !matches!(self.waiter, Waiter::Polls)
    }

    /// For a receive that has all its data.
    #[inline(always)]
    pub fn last_stage(&self) -> Stage {
        if self.size <= self.buffer.len() { Stage::Done } else { Stage::Truncated }
    }

    #[inline(always)]
    pub fn set_result(&mut self, Outcome { source, tag, len, .. }: Outcome) {
        (self.source, self.tag, self.size) = (source, tag, len);
    }

    #[inline(always)]
    pub fn is_under_way(&self) -> bool {
        (self.stage as u8) < Stage::Done as u8
    }

    #[inline(always)]
    pub fn outcome(&self) -> Option<Outcome> {
        let (len, ending) = match self.stage {
            Stage::Done => (self.size, Ending::Delivered),
            Stage::Truncated => {
                let room = self.buffer.len();
                (room, Ending::Failed(Fault::Truncated { sent: self.size, room }))
            }
            Stage::Cancelled => (0, Ending::Cancelled),
            Stage::PeerFailed => (0, Ending::Failed(Fault::PeerFailed)),
            Stage::Revoked => (0, Ending::Failed(Fault::Revoked)),
            _ => return None,
        };
        Some(Outcome { source: self.source, tag: self.tag, len, ending })
    }
}
