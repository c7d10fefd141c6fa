//! Receives that wait for a message.

use std::collections::VecDeque;

use super::chains::Chains;
use super::{Envelope, SCAN_LIMIT, SHAPES};

#[derive(Default)]
pub(crate) struct Posted {
    recent: VecDeque<(Envelope, u32)>,
    index: Chains,
    indexed_by_shape: [usize; SHAPES],
    /// By receive: when it was indexed, which decides between patterns of different shapes.
    ages: Vec<u64>,
    clock: u64,
}

impl Posted {
    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.recent.is_empty() && self.index.is_empty()
    }

    pub fn depth(&self) -> usize {
        self.recent.len() + self.indexed_by_shape.iter().sum::<usize>()
    }

    #[inline(always)]
    pub fn push(&mut self, pattern: Envelope, receive: u32) {
        self.recent.push_back((pattern, receive));
    }

    /// Removes and returns the oldest receive that accepts the message.
    #[inline(always)]
    pub fn take(&mut self, message: &Envelope) -> Option<u32> {
        self.take_first(message).or_else(|| self.search(message))
    }

    /// Like `take`, if that needs no search.
    #[inline(always)]
    pub fn take_first(&mut self, message: &Envelope) -> Option<u32> {
        let is_first = self.index.is_empty() && self.recent.front()?.0.accepts(message);
        if is_first { self.recent.pop_front().map(|(_, receive)| receive) } else { None }
    }

    /// The receive must be queued, under this pattern.
    pub fn remove(&mut self, pattern: Envelope, receive: u32) {
        self.index_recent();
        self.unindex(pattern, receive);
    }

    #[inline(never)]
    fn search(&mut self, message: &Envelope) -> Option<u32> {
        if let Some(receive) = self.take_indexed(message) {
            return Some(receive);
        }
        if let Some(at) = self.recent.iter().take(SCAN_LIMIT).position(|(pattern, _)| pattern.accepts(message)) {
            return self.recent.remove(at).map(|(_, receive)| receive);
        }
        if self.recent.len() <= SCAN_LIMIT {
            return None;
        }
        self.index_recent();
        self.take_indexed(message)
    }

    fn take_indexed(&mut self, message: &Envelope) -> Option<u32> {
        let (pattern, receive) = (0..SHAPES)
            .filter(|&shape| self.indexed_by_shape[shape] > 0)
            .map(|shape| message.widened(shape))
            .filter_map(|pattern| Some((pattern, self.index.first(&pattern)?)))
            .min_by_key(|&(_, receive)| self.ages[receive as usize])?;
        self.unindex(pattern, receive);
        Some(receive)
    }

    fn unindex(&mut self, pattern: Envelope, receive: u32) {
        self.index.remove(pattern, receive);
        self.indexed_by_shape[pattern.shape()] -= 1;
    }

    fn index_recent(&mut self) {
        for (pattern, receive) in self.recent.drain(..) {
            if self.ages.len() <= receive as usize {
                self.ages.resize(receive as usize + 1, 0);
            }
            self.clock += 1;
            self.ages[receive as usize] = self.clock;
            self.index.push(pattern, receive);
            self.indexed_by_shape[pattern.shape()] += 1;
        }
    }
}
