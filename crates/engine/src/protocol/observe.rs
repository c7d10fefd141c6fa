//! What tools can learn of the engine. None of it is on the path of a small expected message.

use super::numbering::Numbering;
use super::{Engine, Finding, Limits, Passage, State};
use crate::{Envelope, Peer};

/// Running totals.
#[derive(Clone, Copy, Debug, Default)]
pub struct Tally {
    /// Complete only while `Watch::sends` is set.
    pub sent: Traffic,
    pub offered: Traffic,
    pub unexpected: Traffic,
    pub pauses: u64,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Traffic {
    pub messages: u64,
    pub bytes: u64,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Statistics {
    pub tally: Tally,
    pub posted_receives: usize,
    pub unexpected_messages: usize,
    pub unexpected_bytes: usize,
}

#[derive(Clone, Copy, Debug)]
pub enum Notice {
    Unexpected { from: Peer, envelope: Envelope, size: usize },
    Paused { sender: Peer, unexpected_bytes: usize },
}

/// What the observer is told of.
#[derive(Clone, Copy, Default)]
pub struct Watch {
    /// Takes every send through the queue, where it is counted.
    pub sends: bool,
    pub notices: bool,
    /// Only from before the first message. The numbers of a peer that does not do the same mean nothing.
    pub passages: bool,
    /// Makes the sends that the observer audits wait for their receives, whose answers bring the type signature that
    /// they expect.
    pub audit: bool,
}

impl Watch {
    pub(super) fn sees_each_send(self) -> bool {
        self.sends || self.passages || self.audit
    }
}

/// It is called from within the engine, so it must not enter it.
pub trait Observer: Sync {
    fn notice(&self, _notice: Notice) {}

    fn passage(&self, _passage: Passage) {}

    fn audits(&self, _envelope: &Envelope) -> bool {
        false
    }

    fn finding(&self, _to: Peer, _envelope: Envelope, _finding: Finding) {}
}

impl Observer for () {}

impl std::ops::Add for Statistics {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        let sum = |pick: fn(&Tally) -> Traffic| {
            let (ours, theirs) = (pick(&self.tally), pick(&other.tally));
            Traffic { messages: ours.messages + theirs.messages, bytes: ours.bytes.wrapping_add(theirs.bytes) }
        };
        let (sent, offered, unexpected) = (sum(|it| it.sent), sum(|it| it.offered), sum(|it| it.unexpected));
        Self {
            tally: Tally { sent, offered, unexpected, pauses: self.tally.pauses + other.tally.pauses },
            posted_receives: self.posted_receives + other.posted_receives,
            unexpected_messages: self.unexpected_messages + other.unexpected_messages,
            unexpected_bytes: self.unexpected_bytes + other.unexpected_bytes,
        }
    }
}

impl Traffic {
    pub(super) fn count(&mut self, bytes: usize) {
        self.messages += 1;
        self.bytes = self.bytes.wrapping_add(bytes as u64);
    }
}

impl<W, X> Engine<W, X> {
    /// Messages that are under way keep their protocol.
    pub fn configure(&mut self, limits: Limits, watch: Watch) {
        let state = &mut self.state;
        (state.limits, state.watch) = (limits, watch);
        if watch.passages {
            state.numbering.get_or_insert_with(|| Numbering::new(state.observer));
        }
        state.review_sending();
    }

    pub fn statistics(&self) -> Statistics {
        let State { tally, ref matcher, ref messages, unexpected_bytes, .. } = self.state;
        let (posted_receives, unexpected_messages) = (matcher.posted_receives(), messages.len());
        Statistics { tally, posted_receives, unexpected_messages, unexpected_bytes }
    }
}

impl<X> State<X> {
    pub(super) fn notify(&mut self, notice: Notice) {
        match notice {
            Notice::Unexpected { size, .. } => self.tally.unexpected.count(size),
            Notice::Paused { .. } => self.tally.pauses += 1,
        }
        if self.watch.notices {
            self.observer.notice(notice);
        }
    }
}
