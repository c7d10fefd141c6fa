//! What tools can learn of the engine. None of it is on the path of a small expected message.

use super::{Engine, Limits, State};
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

#[derive(Clone, Copy, Default)]
pub struct Watch {
    /// Takes every send the long way, where it is counted.
    pub sends: bool,
    /// Called from within the engine, so it must not enter it.
    pub observer: Option<fn(Notice)>,
}

impl Traffic {
    pub(super) fn count(&mut self, bytes: usize) {
        self.messages += 1;
        self.bytes = self.bytes.wrapping_add(bytes as u64);
    }
}

impl<W> Engine<W> {
    /// Messages that are under way keep their protocol.
    pub fn configure(&mut self, limits: Limits, watch: Watch) {
        (self.state.limits, self.state.observer) = (limits, watch.observer);
        let is_watched = watch.sends || self.state.numbering.is_some() || self.state.audit.is_some();
        self.state.sent_at_once_below =
            if is_watched || self.state.checks_failures { 0 } else { limits.eager.saturating_add(1) };
    }

    pub fn statistics(&self) -> Statistics {
        let State { tally, ref posted, ref messages, unexpected_bytes, .. } = self.state;
        // Less the one that `leave_fast_paths` has planted.
        let unexpected_messages = messages.len() - usize::from(self.state.checks_failures);
        Statistics { tally, posted_receives: posted.depth(), unexpected_messages, unexpected_bytes }
    }
}

impl State {
    pub(super) fn notify(&mut self, notice: Notice) {
        match notice {
            Notice::Unexpected { size, .. } => self.tally.unexpected.count(size),
            Notice::Paused { .. } => self.tally.pauses += 1,
        }
        if let Some(observer) = self.observer {
            observer(notice);
        }
    }
}
