//! What agents send each other. A record is a header, then the runs of target memory, then packed data.

use ferry_datatype::{BuiltinOp, Predefined, Run, Stride};

use super::outbox::Outbox;
use crate::window::LockType;

/// The most data in a record that is handled whole.
pub(super) const PIECE: usize = 32 << 10;
/// A record ends at the first whole element after this many strips.
pub(super) const STRIPS: usize = 512;

/// The most that an answer has before its data.
pub(super) const ANSWER_HEAD: usize = 24;

const FETCHES: u8 = 1;
const STREAMED: u8 = 2;
/// How the runs are written: none, one as long as the data, one, or strips.
const FORM_SHIFT: u8 = 2;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::window) enum Action {
    /// A put, or a get if it fetches.
    Copy,
    /// Combines the data, if there is any, with the strips.
    Update {
        op: BuiltinOp,
        element: Predefined,
    },
    /// The data is a new value, then the value that it may replace.
    Swap,
    Lock(LockType),
    Unlock(LockType),
    /// Takes a shared lock on every member of the target's host, unless that would have to wait.
    TryLockHost,
    UnlockHost,
    /// The target's lock has been released in shared memory, while a request waits for it.
    Nudge,
    Flush,
    /// A run is an objection: the lock was not to be had, or a request named this memory, which is not attached.
    Answer,
}

impl Action {
    #[inline(always)]
    fn encode(self) -> [u8; 3] {
        match self {
            Action::Copy => [0; 3],
            Action::Update { op, element } => [1, op as u8, element as u8],
            Action::Swap => [2, 0, 0],
            Action::Lock(lock_type) => [3, lock_type as u8, 0],
            Action::Unlock(lock_type) => [4, lock_type as u8, 0],
            Action::TryLockHost => [5, 0, 0],
            Action::UnlockHost => [6, 0, 0],
            Action::Nudge => [7, 0, 0],
            Action::Flush => [8, 0, 0],
            Action::Answer => [9, 0, 0],
        }
    }

    #[inline(always)]
    fn decode([kind, detail, element]: [u8; 3]) -> Self {
        let lock_type = || if detail == LockType::Shared as u8 { LockType::Shared } else { LockType::Exclusive };
        match kind {
            0 => Action::Copy,
            1 => Action::Update { op: BuiltinOp::ALL[detail as usize], element: Predefined::ALL[element as usize] },
            2 => Action::Swap,
            3 => Action::Lock(lock_type()),
            4 => Action::Unlock(lock_type()),
            5 => Action::TryLockHost,
            6 => Action::UnlockHost,
            7 => Action::Nudge,
            8 => Action::Flush,
            _ => Action::Answer,
        }
    }

    /// No record and no step of a streamed one splits so many bytes, which keeps each element atomic.
    #[inline(always)]
    pub fn element_size(self) -> usize {
        if let Action::Update { element, .. } = self { element.size() } else { 1 }
    }
}

/// A stride whose length and count take 32 bits.
#[derive(Clone, Copy)]
pub(super) struct Strip(pub Stride);

pub(super) type EncodedStrip = [[u8; 8]; 3];

impl Strip {
    pub fn encode(self) -> EncodedStrip {
        let Stride { offset, len, count, step } = self.0;
        [offset as u64, step as u64, (len as u64) << 32 | count as u64].map(u64::to_le_bytes)
    }

    pub fn decode(words: &EncodedStrip) -> Self {
        let [offset, step, sizes] = words.map(u64::from_le_bytes);
        let (len, count) = ((sizes >> 32) as usize, sizes as u32 as usize);
        Self(Stride { offset: offset as isize, len, count, step: step as isize })
    }

    /// Takes the run in if it continues the pattern.
    pub fn extend(&mut self, run: Run) -> bool {
        let Self(stride) = self;
        if stride.count == 1 {
            stride.step = run.offset.wrapping_sub(stride.offset);
        }
        let continues = stride.run(stride.count) == run;
        stride.count += usize::from(continues);
        continues
    }
}

/// The target memory of a record.
#[derive(Clone, Copy)]
pub(super) enum Runs<'a> {
    None,
    One(Run),
    Strips(&'a [EncodedStrip]),
}

#[derive(Clone, Copy)]
pub(super) struct Header<'a> {
    pub action: Action,
    /// The answer holds what was in the runs before.
    pub fetches: bool,
    /// The data, or that of a get's answer, may move a little at a time, with no copy aside.
    pub is_streamed: bool,
    pub runs: Runs<'a>,
    /// The bytes that follow.
    pub data: usize,
}

impl<'a> Header<'a> {
    #[inline(always)]
    pub fn plain(action: Action) -> Self {
        Self { action, fetches: false, is_streamed: false, runs: Runs::None, data: 0 }
    }

    #[inline(always)]
    pub fn answer(objection: Option<Run>, data: usize) -> Self {
        Self { data, is_streamed: true, runs: objection.map_or(Runs::None, Runs::One), ..Self::plain(Action::Answer) }
    }

    /// A short operation and its flush fit the cache line that announces them.
    #[inline(always)]
    pub fn write(self, out: &mut Outbox) {
        let ([kind, detail, element], [a, b, c, d]) = (self.action.encode(), (self.data as u32).to_le_bytes());
        let flags = (u8::from(self.fetches) * FETCHES) | (u8::from(self.is_streamed) * STREAMED);
        let first = |form: u8| [kind, detail, element, form << FORM_SHIFT | flags, a, b, c, d];
        let word = |value: usize| (value as u64).to_le_bytes();
        match self.runs {
            Runs::None => out.add(&first(0)),
            Runs::One(run) if run.len == self.data => out.add([first(1), word(run.offset as usize)].as_flattened()),
            Runs::One(run) => out.add([first(2), word(run.offset as usize), word(run.len)].as_flattened()),
            Runs::Strips(strips) => {
                out.add([first(3), word(strips.len())].as_flattened());
                out.add(strips.as_flattened().as_flattened());
            }
        }
    }

    /// With the bytes after it. `None` if they end within it.
    #[inline(always)]
    pub fn read(bytes: &'a [u8]) -> Option<(Self, &'a [u8])> {
        let (&[kind, detail, element, flags, a, b, c, d], mut bytes) = bytes.split_first_chunk()?;
        let mut word = || Some(u64::from_le_bytes(bytes.split_off(..size_of::<u64>())?.try_into().ok()?) as usize);
        let data = u32::from_le_bytes([a, b, c, d]) as usize;
        let runs = match flags >> FORM_SHIFT {
            0 => Runs::None,
            1 => Runs::One(Run { offset: word()? as isize, len: data }),
            2 => Runs::One(Run { offset: word()? as isize, len: word()? }),
            _ => {
                let len = word()? * size_of::<EncodedStrip>();
                Runs::Strips(bytes.split_off(..len)?.as_chunks().0.as_chunks().0)
            }
        };
        let (fetches, is_streamed) = (flags & FETCHES != 0, flags & STREAMED != 0);
        Some((Self { action: Action::decode([kind, detail, element]), fetches, is_streamed, runs, data }, bytes))
    }
}
