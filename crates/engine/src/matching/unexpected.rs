//! Messages that wait for a receive.

use std::collections::VecDeque;

use super::chains::Chains;
use super::{Envelope, SCAN_LIMIT, SHAPES};

#[derive(Default)]
pub(crate) struct Unexpected {
    recent: VecDeque<(Envelope, u32)>,
    /// An indexed message is in one chain of each shape.
    index: [Chains; SHAPES],
    /// By indexed message.
    envelopes: Vec<Envelope>,
}

enum Found {
    Recent(usize),
    Indexed(u32),
}

impl Unexpected {
    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.recent.is_empty() && self.index[0].is_empty()
    }

    pub fn push(&mut self, envelope: Envelope, message: u32) {
        self.recent.push_back((envelope, message));
    }

    /// The oldest message that the pattern accepts.
    pub fn first(&mut self, pattern: &Envelope) -> Option<u32> {
        Some(match self.search(pattern)? {
            Found::Recent(at) => self.recent[at].1,
            Found::Indexed(message) => message,
        })
    }

    /// Removes and returns the oldest message that the pattern accepts.
    pub fn take(&mut self, pattern: &Envelope) -> Option<u32> {
        match self.search(pattern)? {
            Found::Recent(at) => self.recent.remove(at).map(|(_, message)| message),
            Found::Indexed(message) => {
                self.unindex(message);
                Some(message)
            }
        }
    }

    /// The message must be queued.
    pub fn remove(&mut self, message: u32) {
        self.index_recent();
        self.unindex(message);
    }

    fn search(&mut self, pattern: &Envelope) -> Option<Found> {
        if let Some(message) = self.index[pattern.shape()].first(pattern) {
            return Some(Found::Indexed(message));
        }
        if let Some(at) = self.recent.iter().take(SCAN_LIMIT).position(|(envelope, _)| pattern.accepts(envelope)) {
            return Some(Found::Recent(at));
        }
        if self.recent.len() <= SCAN_LIMIT {
            return None;
        }
        self.index_recent();
        self.index[pattern.shape()].first(pattern).map(Found::Indexed)
    }

    fn unindex(&mut self, message: u32) {
        let envelope = self.envelopes[message as usize];
        for (shape, chains) in self.index.iter_mut().enumerate() {
            chains.remove(envelope.widened(shape), message);
        }
    }

    fn index_recent(&mut self) {
        for (envelope, message) in self.recent.drain(..) {
            if self.envelopes.len() <= message as usize {
                self.envelopes.resize(message as usize + 1, envelope);
            }
            self.envelopes[message as usize] = envelope;
            for (shape, chains) in self.index.iter_mut().enumerate() {
                chains.push(envelope.widened(shape), message);
            }
        }
    }
}
