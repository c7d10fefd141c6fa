//! The one walk over a layout: it seeks to a packed byte, then yields the innermost loops in order.

use smallvec::SmallVec;

use crate::Datatype;
use crate::layout::{Body, Loop, Run, Steps, Table};

/// An innermost loop, less the first `skip` bytes of its first step.
#[derive(Clone, Copy)]
pub(crate) struct Leaf<'a> {
    pub steps: Steps,
    pub pattern: Pattern<'a>,
    pub skip: usize,
}

#[derive(Clone, Copy)]
pub(crate) enum Pattern<'a> {
    Run(usize),
    Runs(&'a Table<Run>),
}

/// An outer loop: the steps left, the current one included, and the next entry of the current one.
struct Frame<'a> {
    steps: Steps,
    entries: &'a [Loop],
    next: usize,
}

pub(crate) struct Cursor<'a> {
    first: Option<Leaf<'a>>,
    frames: SmallVec<[Frame<'a>; 4]>,
}

impl<'a> Cursor<'a> {
    /// Starts at packed byte `from` of `count` items, in O(depth × log blocks).
    #[inline]
    pub fn new(datatype: &'a Datatype, count: usize, from: usize) -> Cursor<'a> {
        let mut cursor = Cursor { first: None, frames: SmallVec::new() };
        let total = datatype.size().saturating_mul(count);
        if from >= total {
            return cursor;
        }
        cursor.first = Some(if datatype.is_dense(count) {
            let steps = Steps { offset: datatype.true_lower_bound(), count: 1, stride: 0 };
            Leaf { steps, pattern: Pattern::Run(total), skip: from }
        } else {
            let (steps, body) = datatype.layout().items(count, datatype.extent());
            cursor.descend(steps, body, from)
        });
        cursor
    }

    #[inline]
    fn descend(&mut self, mut steps: Steps, mut body: &'a Body, mut skip: usize) -> Leaf<'a> {
        loop {
            if skip > 0 {
                (steps, skip) = (steps.skip(skip / body.size()), skip % body.size());
            }
            let table = match body {
                Body::Run(len) => return Leaf { steps, pattern: Pattern::Run(*len), skip },
                Body::Runs(table) => return Leaf { steps, pattern: Pattern::Runs(table), skip },
                Body::Loops(table) => table,
            };
            let (index, within) = table.find(skip);
            self.frames.push(Frame { steps, entries: &table.entries, next: index + 1 });
            let entry = &table.entries[index];
            (steps, body, skip) = (entry.steps.shifted(steps.offset), &entry.body, within);
        }
    }
}

impl<'a> Iterator for Cursor<'a> {
    type Item = Leaf<'a>;

    #[inline]
    fn next(&mut self) -> Option<Leaf<'a>> {
        if let Some(first) = self.first.take() {
            return Some(first);
        }
        loop {
            let frame = self.frames.last_mut()?;
            if let Some(entry) = frame.entries.get(frame.next) {
                frame.next += 1;
                let steps = entry.steps.shifted(frame.steps.offset);
                return Some(self.descend(steps, &entry.body, 0));
            }
            (frame.steps, frame.next) = (frame.steps.skip(1), 0);
            if frame.steps.count == 0 {
                self.frames.pop();
            }
        }
    }
}

/// The runs of some items in packed order. No run is empty, and none starts where the one before it ends.
pub struct Runs<'a> {
    cursor: Cursor<'a>,
    leaf: Option<Leaf<'a>>,
    /// The next entry of the leaf's pattern. The leaf's `skip` counts from this entry.
    index: usize,
    ahead: Option<Run>,
}

impl Datatype {
    /// The runs of `count` items, leaving out the first `from_byte` bytes of data. A count of `usize::MAX` tiles the
    /// type without end, as a file view does.
    pub fn runs(&self, count: usize, from_byte: usize) -> Runs<'_> {
        let mut runs = Runs { cursor: Cursor::new(self, count, from_byte), leaf: None, index: 0, ahead: None };
        runs.leaf = runs.cursor.next();
        if let Some(Leaf { pattern: Pattern::Runs(table), skip, .. }) = &mut runs.leaf {
            (runs.index, *skip) = table.find(*skip);
        }
        runs.ahead = runs.next_piece();
        runs
    }
}

impl Runs<'_> {
    fn next_piece(&mut self) -> Option<Run> {
        let leaf = self.leaf.as_mut()?;
        let (run, entries) = match leaf.pattern {
            Pattern::Run(len) => (Run { offset: 0, len }, 1),
            Pattern::Runs(table) => (table.entries[self.index], table.entries.len()),
        };
        let skip = std::mem::take(&mut leaf.skip);
        let offset = leaf.steps.offset.wrapping_add(run.offset).wrapping_add_unsigned(skip);
        self.index += 1;
        if self.index == entries {
            (self.index, leaf.steps) = (0, leaf.steps.skip(1));
            if leaf.steps.count == 0 {
                self.leaf = self.cursor.next();
            }
        }
        Some(Run { offset, len: run.len - skip })
    }
}

impl Iterator for Runs<'_> {
    type Item = Run;

    fn next(&mut self) -> Option<Run> {
        let mut run = self.ahead?;
        loop {
            self.ahead = self.next_piece();
            match self.ahead {
                Some(piece) if piece.offset == run.end() => run.len += piece.len,
                _ => return Some(run),
            }
        }
    }
}
