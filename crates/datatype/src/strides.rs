//! Data as runs of bytes, and as evenly spaced runs: a description that stays short where a list of runs would not.

use crate::cursor::{Cursor, Leaf};
use crate::pattern::Pattern;
use crate::shape::Shape;
use crate::{Datatype, Predefined, Result, Run};

/// The most listed runs that are joined into one stride, which keeps the cost of a seek low.
const MOST_JOINED: usize = 256;

/// `count` runs of `len` bytes, the first at `offset` and each `step` bytes after the last.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stride {
    pub offset: isize,
    pub len: usize,
    pub count: usize,
    pub step: isize,
}

impl Stride {
    pub fn once(offset: isize, len: usize) -> Stride {
        Stride { offset, len, count: 1, step: 0 }
    }

    pub fn run(self, nth: usize) -> Run {
        Run { offset: self.offset.wrapping_add(self.step.wrapping_mul(nth as isize)), len: self.len }
    }

    pub fn runs(self) -> impl Iterator<Item = Run> {
        (0..self.count).map(move |nth| self.run(nth))
    }

    /// Where the last run ends.
    pub fn end(self) -> isize {
        self.run(self.count - 1).end()
    }
}

impl Datatype {
    /// The runs of `count` items, leaving out the first `from_byte` bytes of data. A count of `usize::MAX` tiles the
    /// type without end, as a file view does.
    pub fn runs(&self, count: usize, from_byte: usize) -> Runs<'_> {
        let mut strides = Strides::new(self, count, from_byte);
        Runs { ahead: strides.next(), strides }
    }

    /// The same data as [`Datatype::runs`], except that neighbours may touch. No stride is empty.
    pub fn strides(&self, count: usize, from_byte: usize) -> impl Iterator<Item = Stride> {
        Strides::new(self, count, from_byte)
    }

    /// The bytes that the strides cover.
    pub fn of_strides(strides: &[Stride]) -> Result<Datatype> {
        let (byte, mut shape) = (Datatype::predefined(Predefined::Byte), Shape::default());
        for &Stride { offset, len, count, step } in strides {
            match count {
                1 => shape.push(offset, len, byte.clone()),
                _ => shape.push(offset, 1, Datatype::hvector(count, len, step, &byte)?),
            }
        }
        Datatype::of_shape(shape)
    }
}

struct Strides<'a> {
    cursor: Cursor<'a>,
    leaf: Option<Leaf<'a>>,
    /// The next run of the leaf's pattern. The leaf's `skip` counts from this run.
    index: usize,
}

impl<'a> Strides<'a> {
    fn new(datatype: &'a Datatype, count: usize, from_byte: usize) -> Strides<'a> {
        let (mut cursor, mut index) = (Cursor::default(), 0);
        let mut leaf = cursor.seek(datatype, count, from_byte);
        if let Some(leaf) = &mut leaf {
            (index, leaf.skip) = leaf.pattern.find(leaf.skip);
        }
        Strides { cursor, leaf, index }
    }
}

impl Iterator for Strides<'_> {
    type Item = Stride;

    #[inline]
    fn next(&mut self) -> Option<Stride> {
        let leaf = self.leaf.as_mut()?;
        let (Leaf { steps, pattern, skip }, first) = (*leaf, self.index);
        let run = pattern.run(first).shifted(steps.offset).skip(skip);
        let (mut stride, mut steps_done) = (Stride::once(run.offset, run.len), 1);
        self.index += 1;
        match pattern {
            Pattern::Row(_) if skip > 0 => {}
            Pattern::Row(row) => {
                let whole = row.steps().repeated(steps.count, steps.stride).filter(|_| first == 0);
                let places = whole.inspect(|_| steps_done = steps.count).unwrap_or(row.steps().skip(first));
                (stride.count, stride.step) = (places.count, if places.count > 1 { places.stride } else { 0 });
                self.index = row.count;
            }
            Pattern::List(_) => {
                for next in (self.index..pattern.count()).take(MOST_JOINED).map(|index| pattern.run(index)) {
                    if next.shifted(steps.offset).offset != stride.end() {
                        break;
                    }
                    (stride.len, self.index) = (stride.len + next.len, self.index + 1);
                }
            }
        }
        leaf.skip = 0;
        if self.index == pattern.count() {
            (self.index, leaf.steps) = (0, steps.skip(steps_done));
            if leaf.steps.count == 0 {
                self.leaf = self.cursor.next();
            }
        }
        Some(stride)
    }
}

/// The runs of some items in packed order. No run is empty, and none starts where the one before it ends.
pub struct Runs<'a> {
    strides: Strides<'a>,
    /// What is left of the current stride.
    ahead: Option<Stride>,
}

impl Runs<'_> {
    fn next_piece(&mut self) -> Option<Run> {
        let stride = self.ahead?;
        self.ahead = match stride.count {
            1 => self.strides.next(),
            count => Some(Stride { offset: stride.run(1).offset, count: count - 1, ..stride }),
        };
        Some(stride.run(0))
    }
}

impl Iterator for Runs<'_> {
    type Item = Run;

    fn next(&mut self) -> Option<Run> {
        let mut run = self.next_piece()?;
        while self.ahead.is_some_and(|ahead| ahead.offset == run.end()) {
            run.len += self.next_piece()?.len;
        }
        Some(run)
    }
}
