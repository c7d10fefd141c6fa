//! Pairs messages with receives, in the order that the standard demands.
//!
//! Both queues start as a plain list, which is fastest while matches come in order. A search that passes
//! `SCAN_LIMIT` entries moves the whole list into a hash index, so each entry is indexed at most once and deep queues
//! cost O(1) an operation, wildcards included. Whatever is in the index is older than whatever is in the list.

mod chains;
mod posted;
#[cfg(test)]
mod tests;
mod unexpected;

pub(crate) use posted::Posted;
pub(crate) use unexpected::Unexpected;

const SCAN_LIMIT: usize = 16;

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
