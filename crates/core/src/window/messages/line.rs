//! One cache line from each origin to each target of a host, in which a short batch and its answers take turns.
//!
//! A round trip moves it twice, where the rings of messages move two lines twice each. Nothing announces a line: the
//! target looks at those of its recent origins while it waits in MPI, and at an origin's before any bytes from it.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use crate::window::control::{Control, LINE_WORDS};

pub(super) const ROOM: usize = 56;
/// In the next cache line, which is seldom written.
const IS_WATCHED: usize = 8;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Content {
    Requests = 1,
    Answers = 2,
}

/// Its first word has the content in the low byte, and the length above.
#[derive(Clone, Copy)]
pub(super) struct Line<'a>(&'a [AtomicU64; LINE_WORDS]);

impl<'a> Line<'a> {
    #[inline(always)]
    pub fn to(control: &'a Control, target: usize) -> Self {
        Self(control.line(control.own(), target))
    }

    #[inline(always)]
    pub fn from(control: &'a Control, origin: usize) -> Self {
        Self(control.line(origin, control.own()))
    }

    /// Only the first `len` bytes count.
    #[inline(always)]
    pub fn write(self, content: Content, bytes: &[u8; ROOM], len: usize) {
        let words = bytes.as_chunks().0.iter().zip(&self.0[1..]);
        words.for_each(|(bytes, word)| word.store(u64::from_ne_bytes(*bytes), Relaxed));
        self.0[0].store((len as u64) << 8 | content as u64, Release); // Partner: `holds`.
    }

    #[inline(always)]
    pub fn holds(self, content: Content) -> bool {
        self.0[0].load(Acquire) as u8 == content as u8
    }

    /// For a line that `holds` something for this side.
    #[inline(always)]
    pub fn read(self, room: &mut [u8; ROOM]) -> &[u8] {
        let words = room.as_chunks_mut().0.iter_mut().zip(&self.0[1..]);
        words.for_each(|(bytes, word)| *bytes = word.load(Relaxed).to_ne_bytes());
        &room[..(self.0[0].load(Relaxed) >> 8) as usize]
    }

    /// Only a hint: an origin that gets no answer in time follows up with a message.
    #[inline(always)]
    pub fn is_watched(self) -> bool {
        self.0[IS_WATCHED].load(Relaxed) != 0
    }

    pub fn set_watched(self, is_watched: bool) {
        self.0[IS_WATCHED].store(is_watched.into(), Relaxed);
    }
}
