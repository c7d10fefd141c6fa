//! Messages that wait for a receive.

use std::collections::VecDeque;

use super::chains::Chains;
use super::{Envelope, SCAN_LIMIT, SHAPES};

#[derive(Default)]
pub(super) struct Unexpected {
    recent: VecDeque<(Envelope, u32)>,
    indexed: usize,
}

#[derive(Default)]
pub(super) struct UnexpectedIndex {
    /// By shape, once a pattern has had it. An indexed message is in one chain of each.
    chains: [Option<Chains>; SHAPES],
    /// By indexed message: when it was indexed, and its envelope.
    messages: Vec<Option<(u64, Envelope)>>,
    clock: u64,
}

enum Found {
    Recent(usize),
    Indexed(u32),
}

impl Unexpected {
    #[inline(always)]
    pub fn len(&self) -> usize {
        self.recent.len() + self.indexed
    }

    pub fn push(&mut self, envelope: Envelope, message: u32) {
        self.recent.push_back((envelope, message));
    }

    #[inline]
    pub fn first(&mut self, index: &mut UnexpectedIndex, pattern: &Envelope) -> Option<u32> {
        Some(match (self.len() > 0).then(|| self.search(index, pattern))?? {
            Found::Recent(at) => self.recent[at].1,
            Found::Indexed(message) => message,
        })
    }

    pub fn take(&mut self, index: &mut UnexpectedIndex, pattern: &Envelope) -> Option<u32> {
        match self.search(index, pattern)? {
            Found::Recent(0) => self.recent.pop_front().map(|(_, message)| message),
            Found::Recent(at) => self.recent.remove(at).map(|(_, message)| message),
            Found::Indexed(message) => {
                self.unindex(index, message);
                Some(message)
            }
        }
    }

    pub fn remove(&mut self, index: &mut UnexpectedIndex, message: u32) {
        self.index_recent(index);
        self.unindex(index, message);
    }

    fn search(&mut self, index: &mut UnexpectedIndex, pattern: &Envelope) -> Option<Found> {
        if let Some(message) = (self.indexed > 0).then(|| index.first(pattern)).flatten() {
            return Some(Found::Indexed(message));
        }
        if let Some(at) = self.recent.iter().take(SCAN_LIMIT).position(|(envelope, _)| pattern.accepts(envelope)) {
            return Some(Found::Recent(at));
        }
        if self.recent.len() <= SCAN_LIMIT {
            return None;
        }
        self.index_recent(index);
        index.first(pattern).map(Found::Indexed)
    }

    fn unindex(&mut self, index: &mut UnexpectedIndex, message: u32) {
        let (_, envelope) = index.messages[message as usize].take().expect("the message is indexed");
        self.indexed -= 1;
        index.shapes_in_use().for_each(|(shape, chains)| chains.remove(envelope.widened(shape), message));
    }

    fn index_recent(&mut self, index: &mut UnexpectedIndex) {
        self.indexed += self.recent.len();
        for (envelope, message) in self.recent.drain(..) {
            if index.messages.len() <= message as usize {
                index.messages.resize(message as usize + 1, None);
            }
            index.clock += 1;
            index.messages[message as usize] = Some((index.clock, envelope));
            index.shapes_in_use().for_each(|(shape, chains)| chains.push(envelope.widened(shape), message));
        }
    }
}

impl UnexpectedIndex {
    fn first(&mut self, pattern: &Envelope) -> Option<u32> {
        let shape = pattern.shape();
        self.chains[shape].get_or_insert_with(|| chain(&self.messages, shape)).first(pattern)
    }

    fn shapes_in_use(&mut self) -> impl Iterator<Item = (usize, &mut Chains)> {
        self.chains.iter_mut().enumerate().filter_map(|(shape, chains)| Some((shape, chains.as_mut()?)))
    }
}

#[cold]
fn chain(indexed: &[Option<(u64, Envelope)>], shape: usize) -> Chains {
    let mut by_age: Vec<_> =
        indexed.iter().zip(0..).filter_map(|(entry, message)| Some(((*entry)?, message))).collect();
    by_age.sort_unstable_by_key(|&((age, _), _)| age);
    let mut chains = Chains::default();
    by_age.into_iter().for_each(|((_, envelope), message)| chains.push(envelope.widened(shape), message));
    chains
}
