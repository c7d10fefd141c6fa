//! What agents send each other. A message is a header, then the strips of target memory, then packed data.

use ferry_datatype::{Buffer, BuiltinOp, Predefined, Run, Source};
use smallvec::SmallVec;

use crate::window::LockType;

/// The most data in one message.
pub(super) const PIECE: usize = 32 << 10;
/// A message ends at the first whole element after this many strips.
pub(super) const STRIPS: usize = 512;
pub(super) const LONGEST: usize = HEADER + 2 * STRIPS * STRIP + PIECE;

const HEADER: usize = 8;
const STRIP: usize = 24;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::window) enum Action {
    /// Combines the data, if there is any, with the strips.
    Update {
        op: BuiltinOp,
        element: Predefined,
    },
    /// The data is a new value, then the value that it may replace.
    Swap,
    Lock(LockType),
    Unlock,
    Flush,
    /// Its one strip, if any, is memory that this or an earlier request named and that is not attached.
    Answer,
    /// From an agent's own process, when the window is freed.
    Stop,
}

impl Action {
    pub const PUT: Action = Action::Update { op: BuiltinOp::Replace, element: Predefined::Byte };
    const PLAIN: [Action; 7] = [
        Action::Swap,
        Action::Lock(LockType::Exclusive),
        Action::Lock(LockType::Shared),
        Action::Unlock,
        Action::Flush,
        Action::Answer,
        Action::Stop,
    ];

    fn encode(self) -> [u8; 3] {
        match self {
            Action::Update { op, element } => [u8::MAX, op as u8, element as u8],
            _ => [Self::PLAIN.iter().take_while(|&&plain| plain != self).count() as u8, 0, 0],
        }
    }

    fn decode([kind, op, element]: [u8; 3]) -> Self {
        let update = || Action::Update { op: BuiltinOp::ALL[op as usize], element: Predefined::ALL[element as usize] };
        Self::PLAIN.get(kind as usize).copied().unwrap_or_else(update)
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
    pub fn of(run: Run) -> Self {
        Self { offset: run.offset, stride: 0, len: run.len as u32, count: 1 }
    }

    fn run(self, nth: u32) -> Run {
        Run { offset: self.offset.wrapping_add(self.stride.wrapping_mul(nth as isize)), len: self.len as usize }
    }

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
    pub wants_answer: bool,
    /// The answer holds what was in the strips before.
    pub fetches: bool,
    pub strips: SmallVec<[Strip; 1]>,
}

impl Header {
    pub fn plain(action: Action) -> Self {
        Self { action, wants_answer: false, fetches: false, strips: SmallVec::new() }
    }

    /// Where the data starts.
    pub fn len(&self) -> usize {
        HEADER + self.strips.len() * STRIP
    }

    /// A message with room for `data` bytes.
    pub fn write(&self, data: usize) -> Buffer {
        let mut message = super::bytes(self.len() + data);
        let ([kind, op, element], [low, high]) = (self.action.encode(), (self.strips.len() as u16).to_le_bytes());
        message.target().unpack(0, &[kind, op, element, self.wants_answer.into(), self.fetches.into(), 0, low, high]);
        for (nth, strip) in self.strips.iter().enumerate() {
            let words = [strip.offset as u64, strip.stride as u64, u64::from(strip.len) << 32 | u64::from(strip.count)];
            message.target().unpack(HEADER + nth * STRIP, words.map(u64::to_le_bytes).as_flattened());
        }
        message
    }

    pub fn read(message: Source<'_>) -> Self {
        let mut fixed = [0; HEADER];
        message.pack(0, &mut fixed);
        let [kind, op, element, wants_answer, fetches, _, low, high] = fixed;
        let strip = |nth| {
            let mut words = [[0; 8]; 3];
            message.pack(HEADER + nth * STRIP, words.as_flattened_mut());
            let [offset, stride, sizes] = words.map(u64::from_le_bytes);
            Strip { offset: offset as isize, stride: stride as isize, len: (sizes >> 32) as u32, count: sizes as u32 }
        };
        Self {
            action: Action::decode([kind, op, element]),
            wants_answer: wants_answer != 0,
            fetches: fetches != 0,
            strips: (0..usize::from(u16::from_le_bytes([low, high]))).map(strip).collect(),
        }
    }
}
