//! What agents send each other. A record is a header, then the strips of target memory, then packed data.

use ferry_datatype::{BuiltinOp, Predefined, Run};
use smallvec::{SmallVec, smallvec};

use super::outbox::Outbox;
use crate::window::LockType;

/// The most data in a record that is handled whole.
pub(super) const PIECE: usize = 32 << 10;
/// A record ends at the first whole element after this many strips.
pub(super) const STRIPS: usize = 512;

const FETCHES: u8 = 1;
const STREAMED: u8 = 2;
/// How the strips are written: none, one run as long as the data, one run, or any.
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
    /// A strip is an objection: the lock was not to be had, or a request named this memory, which is not attached.
    Answer,
}

impl Action {
    const PLAIN: [Action; 11] = [
        Action::Copy,
        Action::Flush,
        Action::Answer,
        Action::Swap,
        Action::Lock(LockType::Exclusive),
        Action::Lock(LockType::Shared),
        Action::Unlock(LockType::Exclusive),
        Action::Unlock(LockType::Shared),
        Action::TryLockHost,
        Action::UnlockHost,
        Action::Nudge,
    ];

    #[inline(always)]
    fn encode(self) -> [u8; 3] {
        match self {
            Action::Update { op, element } => [u8::MAX, op as u8, element as u8],
            _ => [Self::PLAIN.iter().take_while(|&&plain| plain != self).count() as u8, 0, 0],
        }
    }

    #[inline(always)]
    fn decode([kind, op, element]: [u8; 3]) -> Self {
        let update = || Action::Update { op: BuiltinOp::ALL[op as usize], element: Predefined::ALL[element as usize] };
        Self::PLAIN.get(kind as usize).copied().unwrap_or_else(update)
    }

    /// No record and no step of a streamed one splits so many bytes, which keeps each element atomic.
    #[inline(always)]
    pub fn element_size(self) -> usize {
        if let Action::Update { element, .. } = self { element.size() } else { 1 }
    }
}

/// `count` runs of `len` bytes, `stride` bytes apart.
#[derive(Clone, Copy)]
pub(super) struct Strip {
    pub offset: isize,
    pub stride: isize,
    pub len: u32,
    pub count: u32,
}

impl Strip {
    #[inline(always)]
    pub fn of(run: Run) -> Self {
        Self { offset: run.offset, stride: 0, len: run.len as u32, count: 1 }
    }

    #[inline(always)]
    fn run(self, nth: u32) -> Run {
        Run { offset: self.offset.wrapping_add(self.stride.wrapping_mul(nth as isize)), len: self.len as usize }
    }

    #[inline(always)]
    pub fn runs(self) -> impl Iterator<Item = Run> {
        (0..self.count).map(move |nth| self.run(nth))
    }

    /// Takes the run in if it continues the pattern.
    pub fn extend(&mut self, run: Run) -> bool {
        if self.count == 1 {
            self.stride = run.offset.wrapping_sub(self.offset);
        }
        let continues = self.run(self.count) == run;
        self.count += u32::from(continues);
        continues
    }
}

pub(super) struct Header {
    pub action: Action,
    /// The answer holds what was in the strips before.
    pub fetches: bool,
    /// There is one run, and its data, or that of a get's answer, moves a little at a time with no copy aside.
    pub is_streamed: bool,
    pub strips: SmallVec<[Strip; 1]>,
    /// The bytes that follow.
    pub data: usize,
}

impl Header {
    #[inline(always)]
    pub fn plain(action: Action) -> Self {
        Self { action, fetches: false, is_streamed: false, strips: SmallVec::new(), data: 0 }
    }

    /// A short operation and its flush fit the cache line that announces them.
    #[inline(always)]
    pub fn write(&self, out: &mut Outbox) {
        let form = match self.strips[..] {
            [] => 0,
            [Strip { len, count: 1, .. }] => 1 + u8::from(len as usize != self.data),
            _ => 3,
        };
        let ([kind, op, element], [a, b, c, d]) = (self.action.encode(), (self.data as u32).to_le_bytes());
        let flags = form << FORM_SHIFT | (u8::from(self.fetches) * FETCHES) | (u8::from(self.is_streamed) * STREAMED);
        let mut write = |word: u64| out.append(size_of::<u64>()).copy_from_slice(&word.to_le_bytes());
        write(u64::from_le_bytes([kind, op, element, flags, a, b, c, d]));
        if form == 3 {
            write(self.strips.len() as u64);
        }
        for strip in &self.strips {
            write(strip.offset as u64);
            if form >= 2 {
                write(u64::from(strip.len) << 32 | u64::from(strip.count));
            }
            if form == 3 {
                write(strip.stride as u64);
            }
        }
    }

    /// With the bytes after it. `None` if they end within it.
    #[inline(always)]
    pub fn read(mut bytes: &[u8]) -> Option<(Self, &[u8])> {
        let mut read = || bytes.split_off(..size_of::<u64>())?.try_into().ok().map(u64::from_le_bytes);
        let [kind, op, element, flags, a, b, c, d] = read()?.to_le_bytes();
        let (form, data) = (flags >> FORM_SHIFT, u32::from_le_bytes([a, b, c, d]));
        let count = if form == 3 { read()? } else { 1 };
        let mut strip = || {
            let (offset, sizes) = (read()? as isize, if form >= 2 { read()? } else { u64::from(data) << 32 | 1 });
            let stride = if form == 3 { read()? as isize } else { 0 };
            Some(Strip { offset, stride, len: (sizes >> 32) as u32, count: sizes as u32 })
        };
        let strips = match form {
            0 => SmallVec::new(),
            1 | 2 => smallvec![strip()?],
            _ => (0..count).map(|_| strip()).collect::<Option<_>>()?,
        };
        let (action, fetches, is_streamed) =
            (Action::decode([kind, op, element]), flags & FETCHES != 0, flags & STREAMED != 0);
        Some((Self { action, fetches, is_streamed, strips, data: data as usize }, bytes))
    }
}
