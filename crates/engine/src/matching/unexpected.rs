//! Messages that wait for a receive.

use std::collections::VecDeque;

use super::chains::Chains;
use super::{Envelope, SCAN_LIMIT, SHAPES};

#[derive(Default)]
pub(crate) struct Unexpected {
    recent: VecDeque<(Envelope, u32)>,
    /// By shape, once a pattern has had it. An indexed message is in one chain of each.
    index: [Option<Chains>; SHAPES],
    /// By indexed message: when it was indexed, and its envelope.
    indexed: Vec<Option<(u64, Envelope)>>,
    indexed_count: usize,
    clock: u64,
}

enum Found {
    Recent(usize),
    Indexed(u32),
}

impl Unexpected {
    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.recent.len() | self.indexed_count == 0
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
        if let Some(message) = self.first_indexed(pattern) {
            return Some(Found::Indexed(message));
        }
        if let Some(at) = self.recent.iter().take(SCAN_LIMIT).position(|(envelope, _)| pattern.accepts(envelope)) {
            return Some(Found::Recent(at));
        }
        if self.recent.len() <= SCAN_LIMIT {
            return None;
        }
        self.index_recent();
        self.first_indexed(pattern).map(Found::Indexed)
    }

    fn first_indexed(&mut self, pattern: &Envelope) -> Option<u32> {
        if self.indexed_count == 0 {
            return None;
        }
        let shape = pattern.shape();
        self.index[shape].get_or_insert_with(|| chain(&self.indexed, shape)).first(pattern)
    }

    fn shapes_in_use(index: &mut [Option<Chains>]) -> impl Iterator<Item = (usize, &mut Chains)> {
        index.iter_mut().enumerate().filter_map(|(shape, chains)| Some((shape, chains.as_mut()?)))
    }

    fn unindex(&mut self, message: u32) {
        let (_, envelope) = self.indexed[message as usize].take().expect("the message is indexed");
        self.indexed_count -= 1;
        Self::shapes_in_use(&mut self.index)
            .for_each(|(shape, chains)| chains.remove(envelope.widened(shape), message));
    }

    fn index_recent(&mut self) {
        self.indexed_count += self.recent.len();
        for (envelope, message) in self.recent.drain(..) {
            if self.indexed.len() <= message as usize {
                self.indexed.resize(message as usize + 1, None);
            }
            self.clock += 1;
            self.indexed[message as usize] = Some((self.clock, envelope));
            Self::shapes_in_use(&mut self.index)
                .for_each(|(shape, chains)| chains.push(envelope.widened(shape), message));
        }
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
