//! Moves data between a layout and packed bytes. `PACK` is the direction: true towards the packed bytes.

use crate::cursor::{Cursor, Leaf, Pattern};
use crate::layout::{Run, Steps, Table};
use crate::strided;
use crate::{Buffer, copy};

/// A list of runs too long for [`strided::Moves`] is repeated in batches of about this many bytes, one run at a time through the batch. The copy is
/// then chosen once a batch, and the batch stays in the first-level cache.
const BATCH_BYTES: usize = 2048;

/// Moves `len` bytes, from packed byte `offset` of `buffer`.
///
/// # Safety
/// The range must lie in the buffer, and `packed` be valid for `len` bytes: to write if `PACK`, else to read.
#[inline(never)]
pub(crate) unsafe fn transfer<const PACK: bool>(buffer: &Buffer, offset: usize, packed: *mut u8, len: usize) {
    let mut stream = Stream::<PACK> { base: buffer.base(), packed, left: len };
    for leaf in Cursor::new(buffer.datatype(), buffer.count(), offset) {
        stream.leaf(leaf);
        if stream.left == 0 {
            break;
        }
    }
}

/// Made only by [`transfer`]: the leaves it is given are valid at `base`, and `left` bytes are valid at `packed`.
struct Stream<const PACK: bool> {
    base: *mut u8,
    packed: *mut u8,
    left: usize,
}

impl<const PACK: bool> Stream<PACK> {
    #[inline(always)]
    fn leaf(&mut self, Leaf { mut steps, pattern, skip }: Leaf<'_>) {
        if skip > 0 || steps.count == 1 {
            self.one_step(steps.offset, pattern, skip);
            steps = steps.skip(1);
        }
        if steps.count == 0 {
            return;
        }
        let size = match pattern {
            Pattern::Run(len) => len,
            Pattern::Runs(table) => table.size,
        };
        let count = if steps.count * size <= self.left { steps.count } else { self.left / size };
        match pattern {
            Pattern::Run(len) => {
                self.column(Steps { count, ..steps }, len, 0, len);
                self.advance(count * len);
            }
            Pattern::Runs(table) => self.repeat(Steps { count, ..steps }, table),
        }
        if count < steps.count {
            self.one_step(steps.at(count), pattern, 0);
        }
    }

    /// Moves as much of one step as there is room for.
    #[inline(always)]
    fn one_step(&mut self, origin: isize, pattern: Pattern<'_>, skip: usize) {
        match pattern {
            Pattern::Run(len) => self.run(origin, Run { offset: 0, len }, skip),
            Pattern::Runs(table) => self.list(origin, table, skip),
        }
    }

    fn list(&mut self, origin: isize, table: &Table<Run>, skip: usize) {
        // A local copy stays in registers across the writes through raw pointers.
        let mut stream = Stream::<PACK> { ..*self };
        let (first, mut skip) = table.find(skip);
        for &run in &table.entries[first..] {
            if stream.left == 0 {
                break;
            }
            stream.run(origin, run, std::mem::take(&mut skip));
        }
        *self = stream;
    }

    #[inline(always)]
    fn run(&mut self, origin: isize, run: Run, skip: usize) {
        let len = (run.len - skip).min(self.left);
        let user = self.base.wrapping_offset(origin).wrapping_offset(run.offset).wrapping_add(skip);
        let (from, to) = Self::direct(user, self.packed);
        // SAFETY: `len` bytes lie within both the run and the packed bytes left.
        unsafe { copy::dense(from, to, len) };
        self.advance(len);
    }

    /// Moves whole steps, for which there is room.
    fn repeat(&mut self, steps: Steps, table: &Table<Run>) {
        if let [head, tail] = table.entries[..]
            && tail.end() == head.offset.wrapping_add(steps.stride)
            && steps.count > 1
        {
            return self.repeat_joined(steps, head, tail);
        }
        let Some(moves) = &table.moves else { return self.repeat_in_batches(steps, table) };
        let user = (self.base.wrapping_offset(steps.offset), steps.stride);
        let (from, to) = Self::direct(user, (self.packed, table.size as isize));
        // SAFETY: the moves cover just the table's runs and their packed bytes.
        unsafe { moves.repeat(from, to, steps.count, PACK) };
        self.advance(steps.count * table.size);
    }

    /// In an array of structs with one hole, the tail of each and the head of the next are one run.
    fn repeat_joined(&mut self, steps: Steps, head: Run, tail: Run) {
        let (joints, len) = (steps.count - 1, head.len + tail.len);
        self.run(steps.offset, head, 0);
        self.column(Steps { count: joints, ..steps.shifted(tail.offset) }, len, 0, len);
        self.advance(joints * len);
        self.run(steps.at(joints), tail, 0);
    }

    fn repeat_in_batches(&mut self, mut steps: Steps, table: &Table<Run>) {
        let batch = (BATCH_BYTES / table.size.max(steps.stride.unsigned_abs().min(128))).max(1);
        if batch.min(steps.count) < 4 {
            return (0..steps.count).for_each(|step| self.list(steps.at(step), table, 0));
        }
        while steps.count > 0 {
            let count = batch.min(steps.count);
            let mut at = 0;
            for run in &table.entries {
                self.column(Steps { count, ..steps.shifted(run.offset) }, run.len, at, table.size);
                at += run.len;
            }
            self.advance(count * table.size);
            steps = steps.skip(count);
        }
    }

    /// Moves a run of `len` at each step. In the packed bytes, which have room, they lie `pitch` apart from `at`.
    #[inline(always)]
    fn column(&self, steps: Steps, len: usize, at: usize, pitch: usize) {
        let user = (self.base.wrapping_offset(steps.offset), steps.stride);
        let (from, to) = Self::direct(user, (self.packed.wrapping_add(at), pitch as isize));
        // SAFETY: the steps are runs of the buffer, and the callers have checked the room in the packed bytes.
        unsafe { strided::runs(from, to, steps.count, len) }
    }

    #[inline(always)]
    fn advance(&mut self, len: usize) {
        self.packed = self.packed.wrapping_add(len);
        self.left -= len;
    }

    /// The two sides as source and destination.
    #[inline(always)]
    fn direct<T>(user: T, packed: T) -> (T, T) {
        if PACK { (user, packed) } else { (packed, user) }
    }
}
