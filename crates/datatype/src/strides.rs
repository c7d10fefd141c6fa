//! Data as evenly spaced runs of bytes: a description that stays short where a list of runs would not.

use crate::cursor::{Cursor, Leaf, Pattern};
use crate::datatype::Member;
use crate::summary::Bounds;
use crate::{Datatype, Predefined, Result, Run};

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
    /// The same data as [`Datatype::runs`], except that neighbours may touch. No stride is empty.
    pub fn strides(&self, count: usize, from_byte: usize) -> impl Iterator<Item = Stride> {
        Cursor::new(self, count, from_byte).flat_map(|leaf| Strides { leaf, index: 0 })
    }

    /// The bytes that the strides cover.
    pub fn of_strides(strides: &[Stride]) -> Result<Datatype> {
        let byte = Datatype::predefined(Predefined::Byte);
        let member = |&Stride { offset, len, count, step }: &Stride| match count {
            1 => Ok(Member::block(offset, len, &byte)),
            _ => Ok(Member { offset, count, stride: step, datatype: Datatype::contiguous(len, &byte)? }),
        };
        Datatype::derived(strides.iter().map(member).collect::<Result<_>>()?, Bounds::Aligned)
    }
}

struct Strides<'a> {
    leaf: Leaf<'a>,
    /// The next entry of the leaf's pattern.
    index: usize,
}

impl Iterator for Strides<'_> {
    type Item = Stride;

    fn next(&mut self) -> Option<Stride> {
        let (steps, mut skip) = (self.leaf.steps, std::mem::take(&mut self.leaf.skip));
        let (run, count, steps_done) = match self.leaf.pattern {
            _ if steps.count == 0 => return None,
            Pattern::Run(len) => {
                let count = if skip == 0 { steps.count } else { 1 };
                (Run { offset: 0, len }, count, count)
            }
            Pattern::Runs(table) => {
                if skip > 0 {
                    (self.index, skip) = table.find(skip);
                }
                let run = table.entries[self.index];
                self.index = (self.index + 1) % table.entries.len();
                (run, 1, usize::from(self.index == 0))
            }
        };
        self.leaf.steps = steps.skip(steps_done);
        let offset = steps.offset.wrapping_add(run.offset).wrapping_add_unsigned(skip);
        Some(Stride { offset, len: run.len - skip, count, step: if count > 1 { steps.stride } else { 0 } })
    }
}
