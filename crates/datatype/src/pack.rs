//! Moves data between a layout and packed bytes. `PACK` is the direction: true towards the packed bytes.

use std::ops::Range;

use crate::cursor::{Cursor, Leaf};
use crate::memory::Region;
use crate::pattern::{Pattern, Row, Run, RunList, Steps};
use crate::strided::{self, Grid, Moves, Places, direct};
use crate::{Datatype, Memory, copy, device};

/// A list of unequal runs that is too long for [`Moves`] is repeated in batches of about this many bytes, one
/// run at a time through the batch. The copy is then chosen once a batch, and the batch stays in the first-level cache.
const BATCH_BYTES: usize = 4096;
/// Fewer steps or runs do not repay setting up a loop for them.
const MANY: usize = 8;

/// Moves `len` bytes, from packed byte `offset` of `count` items at `base`.
///
/// # Safety
/// The range must lie in the buffer, and `packed` be valid for `len` bytes: to write if `PACK`, else to read.
#[inline(never)]
pub(crate) unsafe fn transfer<const PACK: bool>(
    base: *mut u8,
    count: usize,
    datatype: &Datatype,
    offset: usize,
    packed: *mut u8,
    len: usize,
) {
    if datatype.summary().memory == Memory::Device {
        let (from, to) =
            direct::<PACK, _>((Region::new(base, count, datatype), offset), (Region::of_bytes(packed, len), 0));
        // SAFETY: the caller's promise.
        return unsafe { device::copy(to, from, len) };
    }
    let (mut stream, mut cursor) = (Stream::<PACK> { base, packed, left: len }, Cursor::default());
    let mut next = cursor.seek(datatype, count, offset);
    while let Some(leaf) = next {
        stream.leaf(leaf);
        next = if stream.left > 0 { cursor.next() } else { None };
    }
}

/// Whether it has two runs, of which the second ends where the next step's first starts.
#[inline(always)]
fn runs_on(pattern: Pattern<'_>, stride: isize) -> bool {
    pattern.count() == 2 && pattern.run(1).end() == pattern.run(0).shifted(stride).offset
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
        if skip > 0 {
            self.part_of_step(steps.offset, pattern, skip);
            steps = steps.skip(1);
        }
        let size = pattern.size();
        let count = if steps.count * size <= self.left { steps.count } else { self.left / size };
        match pattern {
            _ if count == 0 => {}
            _ if count >= MANY && runs_on(pattern, steps.stride) => {
                self.joined(Steps { count, ..steps }, pattern.run(0), pattern.run(1))
            }
            Pattern::Row(row) => self.rows(Steps { count, ..steps }, row),
            Pattern::List(list) => self.lists(Steps { count, ..steps }, list),
        }
        self.advance(count * size);
        if count < steps.count && self.left > 0 {
            self.part_of_step(steps.at(count), pattern, 0);
        }
    }

    /// Moves as much of one step as there is room for.
    #[inline(never)]
    fn part_of_step(&mut self, origin: isize, pattern: Pattern<'_>, skip: usize) {
        let (first, within) = pattern.find(skip);
        self.run(pattern.run(first).shifted(origin).skip(within));
        let mut next = first + 1;
        if pattern.count() - next >= MANY && self.left > 0 {
            let (last, _) = pattern.find(pattern.size().min(pattern.start(next) + self.left));
            match pattern {
                Pattern::Row(row) => self.row(row.steps().shifted(origin).at(next), Row { count: last - next, ..row }),
                Pattern::List(list) => self.listed(Steps::once(origin), list, next..last),
            }
            self.advance(pattern.start(last) - pattern.start(next));
            next = last;
        }
        while next < pattern.count() && self.left > 0 {
            self.run(pattern.run(next).shifted(origin));
            next += 1;
        }
    }

    /// Moves as much of a run as there is room for.
    #[inline(always)]
    fn run(&mut self, run: Run) {
        let (len, (from, to)) = (run.len.min(self.left), direct::<PACK, _>(self.at(run.offset), self.packed));
        // SAFETY: `len` bytes lie within both the run and the packed bytes left.
        unsafe { copy::dense(from, to, len) };
        self.advance(len);
    }

    #[inline(always)]
    fn at(&self, offset: isize) -> *mut u8 {
        self.base.wrapping_offset(offset)
    }

    #[inline(always)]
    fn advance(&mut self, len: usize) {
        self.packed = self.packed.wrapping_add(len);
        self.left -= len;
    }
}

/// These move whole runs, for which the caller has checked the room and will advance.
impl<const PACK: bool> Stream<PACK> {
    #[inline(always)]
    fn rows(&self, steps: Steps, row: Row) {
        match row.repeated(steps) {
            Some(row) => self.row(steps.offset, row),
            None if steps.count >= 2 * MANY && row.count <= Moves::MOST => self.short_rows(steps, row),
            None => self.grid(steps, row, 0, row.len),
        }
    }

    #[inline(never)]
    fn short_rows(&self, steps: Steps, row: Row) {
        match Moves::new((0..row.count).map(|index| Pattern::Row(row).run(index)), row.len) {
            Some(moves) => self.by_moves(steps, &moves),
            None => self.grid(steps, row, 0, row.len),
        }
    }

    #[inline(always)]
    fn by_moves(&self, steps: Steps, moves: &Moves) {
        // SAFETY: the moves cover just the runs of a step and their packed bytes.
        unsafe { moves.repeat::<PACK>(steps, self.base, self.packed) }
    }

    #[inline(always)]
    fn row(&self, origin: isize, row: Row) {
        self.grid(Steps::once(origin), row, 0, row.len);
    }

    /// In the packed bytes, the runs lie `pitch` apart from `at`.
    #[inline(always)]
    fn grid(&self, steps: Steps, row: Row, at: usize, pitch: usize) {
        let grid = Grid { steps, row, pitch };
        // SAFETY: the rows are runs of the buffer, and the packed bytes have room.
        unsafe { strided::equal::<PACK>(&grid, self.base, self.packed.wrapping_add(at), row.len) }
    }

    #[inline(always)]
    fn lists(&self, steps: Steps, list: &RunList) {
        let pattern = Pattern::List(list);
        if let Some(moves) = &list.moves {
            self.by_moves(steps, moves);
        } else if steps.count >= MANY && !list.is_equal && pattern.size() <= BATCH_BYTES / MANY {
            self.in_batches(steps, pattern);
        } else {
            self.listed(steps, list, 0..pattern.count());
        }
    }

    /// Some of the list's runs at each step.
    #[inline(always)]
    fn listed(&self, steps: Steps, list: &RunList, runs: Range<usize>) {
        let places = Places { steps, offsets: &list.offsets[runs.clone()], len: list.shortest };
        // SAFETY: these are runs of the buffer, none is shorter than the shortest, and the packed bytes have room.
        unsafe {
            if list.is_equal {
                strided::equal::<PACK>(&places, self.base, self.packed, list.shortest);
            } else {
                strided::unequal::<PACK>(&places, &list.starts[runs.start..=runs.end], self.base, self.packed);
            }
        }
    }

    /// In an array of structs with one hole, the tail of each and the head of the next are one run.
    #[inline(never)]
    fn joined(&self, steps: Steps, head: Run, tail: Run) {
        let joints = Row { len: head.len + tail.len, count: steps.count - 1, stride: steps.stride };
        let mut stream = Stream::<PACK> { ..*self };
        stream.run(head.shifted(steps.offset));
        stream.row(tail.shifted(steps.offset).offset, joints);
        stream.advance(joints.count * joints.len);
        stream.run(tail.shifted(steps.at(joints.count)));
    }

    #[inline(never)]
    fn in_batches(&self, steps: Steps, pattern: Pattern<'_>) {
        let size = pattern.size();
        let batch = BATCH_BYTES / size.max(steps.stride.unsigned_abs().min(128));
        for first in (0..steps.count).step_by(batch) {
            for index in 0..pattern.count() {
                let run = pattern.run(index).shifted(steps.at(first));
                let column = Row { len: run.len, count: batch.min(steps.count - first), stride: steps.stride };
                self.grid(Steps::once(run.offset), column, first * size + pattern.start(index), size);
            }
        }
    }
}
