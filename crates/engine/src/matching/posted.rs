//! Receives that wait for a message.

use super::chains::Chains;
use super::{Envelope, SCAN_LIMIT, SHAPES};

/// Beyond this many receives, it is quicker to post one more than to compare it with all.
const MOST_COMPARED: usize = 4;

#[derive(Default)]
pub(super) struct Posted {
    /// Those before `taken` are gone. It is empty if all are.
    recent: Vec<(Envelope, u32)>,
    taken: usize,
    indexed: usize,
}

#[derive(Default)]
pub(super) struct PostedIndex {
    chains: Chains,
    by_shape: [usize; SHAPES],
    /// By receive: when it was indexed, which decides between patterns of different shapes.
    ages: Vec<u64>,
    clock: u64,
}

impl Posted {
    #[inline(always)]
    pub fn len(&self) -> usize {
        self.recent.len() - self.taken + self.indexed
    }

    /// Zero just if `len` is, in fewer instructions.
    #[inline(always)]
    pub fn occupancy(&self) -> usize {
        self.recent.len() | self.indexed
    }

    #[inline(always)]
    fn recent(&self) -> &[(Envelope, u32)] {
        &self.recent[self.taken..]
    }

    #[inline(always)]
    fn pop(&mut self) {
        self.taken += 1;
        if self.taken == self.recent.len() {
            self.taken = 0;
            self.recent.clear();
        }
    }

    #[cold]
    #[inline(never)]
    fn make_room(&mut self) {
        self.recent.drain(..std::mem::take(&mut self.taken));
        self.recent.reserve(self.recent.len() + 1);
    }

    #[inline(always)]
    pub fn push(&mut self, pattern: Envelope, receive: u32) {
        while self.recent.len() == self.recent.capacity() {
            self.make_room();
        }
        self.recent.push((pattern, receive));
    }

    #[inline]
    pub fn may_overlap(&self, pattern: &Envelope) -> bool {
        let is_long = self.indexed > 0 || self.recent().len() > MOST_COMPARED;
        is_long || self.recent().iter().any(|(posted, _)| posted.overlaps(pattern))
    }

    #[inline(always)]
    pub fn take(&mut self, index: &mut PostedIndex, message: Envelope) -> Option<u32> {
        if self.indexed == 0 {
            let (oldest, receive) = *self.recent.get(self.taken)?;
            // The context is this queue's.
            if oldest.source_and_tag() == message.source_and_tag()
                || (Envelope { context: message.context, ..oldest }).accepts(&message)
            {
                self.pop();
                return Some(receive);
            }
        }
        self.search(index, message.context, message.source, message.tag)
    }

    pub fn remove(&mut self, index: &mut PostedIndex, pattern: Envelope, receive: u32) {
        if let Some(at) = self.recent().iter().take(SCAN_LIMIT).position(|&(_, posted)| posted == receive) {
            return self.remove_recent(at);
        }
        self.index_recent(index);
        self.unindex(index, pattern, receive);
    }

    #[inline(always)]
    fn remove_recent(&mut self, at: usize) {
        self.recent.copy_within(self.taken..self.taken + at, self.taken + 1);
        self.pop();
    }

    #[inline(never)]
    fn search(&mut self, index: &mut PostedIndex, context: u64, source: i32, tag: i32) -> Option<u32> {
        let message = &Envelope { context, source, tag };
        if let Some(receive) = self.take_indexed(index, message) {
            return Some(receive);
        }
        if let Some(at) = self.recent().iter().take(SCAN_LIMIT).position(|(pattern, _)| pattern.accepts(message)) {
            let (_, receive) = self.recent()[at];
            self.remove_recent(at);
            return Some(receive);
        }
        if self.recent().len() <= SCAN_LIMIT {
            return None;
        }
        self.index_recent(index);
        self.take_indexed(index, message)
    }

    fn take_indexed(&mut self, index: &mut PostedIndex, message: &Envelope) -> Option<u32> {
        let (pattern, receive) = (0..SHAPES)
            .filter(|&shape| self.indexed > 0 && index.by_shape[shape] > 0)
            .map(|shape| message.widened(shape))
            .filter_map(|pattern| Some((pattern, index.chains.first(&pattern)?)))
            .min_by_key(|&(_, receive)| index.ages[receive as usize])?;
        self.unindex(index, pattern, receive);
        Some(receive)
    }

    fn unindex(&mut self, index: &mut PostedIndex, pattern: Envelope, receive: u32) {
        index.chains.remove(pattern, receive);
        index.by_shape[pattern.shape()] -= 1;
        self.indexed -= 1;
    }

    fn index_recent(&mut self, index: &mut PostedIndex) {
        self.indexed += self.recent().len();
        for (pattern, receive) in self.recent.drain(..).skip(std::mem::take(&mut self.taken)) {
            if index.ages.len() <= receive as usize {
                index.ages.resize(receive as usize + 1, 0);
            }
            index.clock += 1;
            index.ages[receive as usize] = index.clock;
            index.chains.push(pattern, receive);
            index.by_shape[pattern.shape()] += 1;
        }
    }
}
