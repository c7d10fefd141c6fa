//! Pairs messages with receives, in the order that the standard demands.
//!
//! Each context has its own two queues, so what waits on one costs another nothing.
//!
//! Both queues start as a plain list, which is fastest while matches come in order. A search that passes
//! `SCAN_LIMIT` entries moves the whole list into a hash index that all contexts share, so each entry is indexed at most once and deep queues
//! cost O(1) an operation, wildcards included. Whatever is in the index is older than whatever is in the list.

mod chains;
mod posted;
#[cfg(test)]
mod tests;
mod unexpected;

use rustc_hash::FxHashMap;

use self::posted::{Posted, PostedIndex};
use self::unexpected::{Unexpected, UnexpectedIndex};

const SCAN_LIMIT: usize = 16;
const RECENT_CONTEXTS: usize = 64;

/// What a message is matched by. In a receive's pattern, source and tag may be [`Envelope::ANY`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Envelope {
    pub context: u64,
    /// The sender's rank in the communicator.
    pub source: i32,
    pub tag: i32,
}

/// Exact, any source, any tag, or both.
const SHAPES: usize = 4;

impl Envelope {
    pub const ANY: i32 = -1;

    #[inline(always)]
    pub fn accepts(&self, message: &Envelope) -> bool {
        self.context == message.context
            && (self.tag == message.tag || self.tag == Self::ANY)
            && (self.source == message.source || self.source == Self::ANY)
    }

    /// Equality, in two comparisons.
    #[inline(always)]
    pub(crate) fn is(&self, other: &Envelope) -> bool {
        self.context == other.context && self.source_and_tag() == other.source_and_tag()
    }

    #[inline(always)]
    pub(crate) fn source_and_tag(&self) -> u64 {
        u64::from(self.source as u32) | u64::from(self.tag as u32) << 32
    }

    /// Whether some message could match both of these patterns of one context.
    #[inline(always)]
    fn overlaps(&self, other: &Envelope) -> bool {
        let meet = |first, second| first == second || first == Self::ANY || second == Self::ANY;
        meet(self.tag, other.tag) && meet(self.source, other.source)
    }

    fn shape(&self) -> usize {
        usize::from(self.source == Self::ANY) | usize::from(self.tag == Self::ANY) << 1
    }

    /// The one pattern of this shape that accepts the message.
    fn widened(&self, shape: usize) -> Envelope {
        let source = if shape & 1 == 0 { self.source } else { Self::ANY };
        let tag = if shape & 2 == 0 { self.tag } else { Self::ANY };
        Envelope { context: self.context, source, tag }
    }
}

#[derive(Default)]
#[repr(align(128))]
struct Queues {
    context: u64,
    posted: Posted,
    unexpected: Unexpected,
    is_damaged: bool,
}

impl Queues {
    #[inline(always)]
    fn are_clear(&self) -> bool {
        self.posted.occupancy() | self.unexpected.len() | usize::from(self.is_damaged) == 0
    }
}

/// Receives and messages are named by small numbers.
pub(crate) struct Matcher {
    /// A cache, by the low 10 bits of the context. A context that is in neither has clear queues.
    recent: [Queues; RECENT_CONTEXTS],
    evicted: FxHashMap<u64, Queues>,
    posted_index: PostedIndex,
    unexpected_index: UnexpectedIndex,
}

/// One context's part of a [`Matcher`].
pub(crate) struct Context<'a> {
    queues: &'a mut Queues,
    posted_index: &'a mut PostedIndex,
    unexpected_index: &'a mut UnexpectedIndex,
}

impl Default for Matcher {
    fn default() -> Self {
        let (evicted, posted_index, unexpected_index) = Default::default();
        Self { recent: std::array::from_fn(|_| Queues::default()), evicted, posted_index, unexpected_index }
    }
}

impl Matcher {
    #[inline(always)]
    pub fn of(&mut self, context: u64) -> Context<'_> {
        let queues = &mut self.recent[((context as u32).wrapping_mul(633 << 22) >> 26) as usize];
        if queues.context != context {
            bring_in(queues, &mut self.evicted, context);
        }
        Context { queues, posted_index: &mut self.posted_index, unexpected_index: &mut self.unexpected_index }
    }

    pub fn posted_receives(&self) -> usize {
        self.recent.iter().chain(self.evicted.values()).map(|queues| queues.posted.len()).sum()
    }
}

#[cold]
#[inline(never)]
fn bring_in(place: &mut Queues, evicted: &mut FxHashMap<u64, Queues>, context: u64) {
    if !place.are_clear() {
        evicted.insert(place.context, std::mem::take(place));
    }
    match evicted.remove(&context) {
        Some(queues) => *place = queues,
        None => place.context = context,
    }
}

impl Context<'_> {
    /// Whether a receive with this pattern is sure to get the next message that it accepts, and nothing older.
    #[inline(always)]
    pub fn is_first_in_line(&mut self, pattern: Envelope) -> bool {
        self.queues.are_clear() || first_among_others(self.queues, self.unexpected_index, pattern.source, pattern.tag)
    }

    /// Whether a new receive can be posted without a closer look.
    #[inline(always)]
    pub fn has_nothing_for_receives(&self) -> bool {
        self.queues.unexpected.len() | usize::from(self.queues.is_damaged) == 0
    }

    #[inline(always)]
    pub fn has_posted(&self) -> bool {
        self.queues.posted.occupancy() != 0
    }

    pub fn is_damaged(&self) -> bool {
        self.queues.is_damaged
    }

    pub fn set_damaged(&mut self, is_damaged: bool) {
        self.queues.is_damaged = is_damaged;
    }

    #[inline(always)]
    pub fn post(&mut self, pattern: Envelope, receive: u32) {
        self.queues.posted.push(pattern, receive);
    }

    /// Removes and returns the oldest receive that accepts the message.
    #[inline(always)]
    pub fn take_posted(&mut self, message: Envelope) -> Option<u32> {
        self.queues.posted.take(self.posted_index, message)
    }

    /// The receive must be posted, under this pattern.
    pub fn remove_posted(&mut self, pattern: Envelope, receive: u32) {
        self.queues.posted.remove(self.posted_index, pattern, receive);
    }

    pub fn keep(&mut self, envelope: Envelope, message: u32) {
        self.queues.unexpected.push(envelope, message);
    }

    /// The oldest message that the pattern accepts.
    #[inline]
    pub fn first_unexpected(&mut self, pattern: &Envelope) -> Option<u32> {
        self.queues.unexpected.first(self.unexpected_index, pattern)
    }

    /// Like `first_unexpected`, and removes it.
    pub fn take_unexpected(&mut self, pattern: &Envelope) -> Option<u32> {
        self.queues.unexpected.take(self.unexpected_index, pattern)
    }

    /// The message must be queued.
    pub fn remove_unexpected(&mut self, message: u32) {
        self.queues.unexpected.remove(self.unexpected_index, message);
    }
}

#[inline(never)]
fn first_among_others(queues: &mut Queues, index: &mut UnexpectedIndex, source: i32, tag: i32) -> bool {
    let pattern = Envelope { context: queues.context, source, tag };
    !queues.is_damaged && !queues.posted.may_overlap(&pattern) && queues.unexpected.first(index, &pattern).is_none()
}
