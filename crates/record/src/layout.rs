//! Where everything is in a rank's part, in 64-bit words.

use std::ops::Range;

use crate::{Event, Happening, Message};

pub const MOST_ROUTINES: usize = 2048;
/// Class 0 is for empty messages, and class n for those of up to 2 to the n - 1 bytes.
pub const SIZE_CLASSES: usize = 64;

pub const PROCESS: usize = 0;
pub const FIRST_ENTRY: usize = 1;
pub const LAST_EXIT: usize = 2;
pub const EVENTS_BEGUN: usize = 3;
/// In a part that came from another host: 1 once it is whole, and what to add to its times, wrapping.
pub const IS_IMPORTED: usize = 4;
pub const CLOCK_SHIFT: usize = 5;
/// For point-to-point and for collective messages, the count in each class.
pub const SIZES: Table = Table { start: 8, rows: 2, width: SIZE_CLASSES };
/// The calls that have not returned: a `Caller`, and since when.
pub const OPEN_CALLS: Table = SIZES.then(256, 2);
/// The id with its lowest bit set, messages, bytes and the name.
pub const COMMUNICATORS: Table = OPEN_CALLS.then(64, 3 + 16);
/// Calls, nanoseconds and the name.
pub const ROUTINES: Table = COMMUNICATORS.then(MOST_ROUTINES, 2 + 6);

/// The largest page that Linux uses.
pub const PAGE: usize = 64 << 10;

#[derive(Clone, Copy)]
pub struct Table {
    start: usize,
    pub rows: usize,
    pub width: usize,
}

impl Table {
    const fn then(self, rows: usize, width: usize) -> Table {
        Table { start: self.all().end, rows, width }
    }

    pub const fn all(self) -> Range<usize> {
        self.start..self.start + self.rows * self.width
    }

    pub fn row(self, nth: usize) -> Range<usize> {
        self.start + nth * self.width..self.start + (nth + 1) * self.width
    }
}

#[derive(Clone, Copy)]
pub struct Layout {
    /// For each receiver, the messages and bytes of both kinds.
    pub receivers: Table,
    /// A ring. A row starts with the event's position plus one, or with zero while it is being written.
    pub events: Table,
}

impl Layout {
    pub fn new(ranks: usize, events: usize) -> Self {
        let receivers = ROUTINES.then(ranks, 4);
        Self { receivers, events: receivers.then(events, 1 + EVENT_WORDS) }
    }

    pub fn bytes_per_rank(self) -> usize {
        (self.events.all().end * size_of::<u64>()).next_multiple_of(PAGE)
    }

    pub fn offset_of(self, rank: usize) -> u64 {
        rank as u64 * self.bytes_per_rank() as u64
    }
}

pub fn size_class(bytes: u64) -> usize {
    if bytes == 0 { 0 } else { (1 + bytes.next_power_of_two().ilog2() as usize).min(SIZE_CLASSES - 1) }
}

#[derive(Clone, Copy)]
pub struct Caller {
    pub thread: u32,
    pub routine: u16,
    /// Called from a callback, so that its time is part of another call's.
    pub is_nested: bool,
}

impl Caller {
    /// Never zero, since no thread has that id.
    pub fn encode(self) -> u64 {
        u64::from(self.thread) << 32 | u64::from(self.is_nested) << 16 | u64::from(self.routine)
    }

    pub fn decode(word: u64) -> Self {
        Self { thread: (word >> 32) as u32, routine: word as u16, is_nested: word >> 16 & 1 == 1 }
    }
}

const EVENT_WORDS: usize = 5;

impl Event {
    pub(crate) fn encode(self) -> [u64; EVENT_WORDS] {
        let head = |kind: u64, subject: u32| u64::from(subject) << 32 | u64::from(self.thread) << 2 | kind;
        let (kind, message) = match self.what {
            Happening::Call { routine, end } => return [head(0, routine), self.time, end, 0, 0],
            Happening::Sent(message) => (1, message),
            Happening::Matched(message) => (2, message),
        };
        let Message { peer, number, bytes, communicator, is_collective, tag } = message;
        let labels = u64::from(number) << 32 | u64::from(tag as u32);
        [head(kind, peer), self.time, bytes, communicator | u64::from(is_collective), labels]
    }

    pub(crate) fn decode([head, time, amount, communicator, labels]: [u64; EVENT_WORDS]) -> Self {
        let subject = (head >> 32) as u32;
        let message = Message {
            peer: subject,
            number: (labels >> 32) as u32,
            bytes: amount,
            communicator: communicator & !1,
            is_collective: communicator & 1 == 1,
            tag: labels as i32,
        };
        let what = match head & 3 {
            0 => Happening::Call { routine: subject, end: amount },
            1 => Happening::Sent(message),
            _ => Happening::Matched(message),
        };
        Self { thread: head as u32 >> 2, time, what }
    }
}
