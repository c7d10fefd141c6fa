//! Walks over the basic elements of a datatype.

use smallvec::{SmallVec, smallvec};

use crate::pattern::Steps;
use crate::shape::Repeat;
use crate::summary::Summary;
use crate::{Datatype, Predefined};

impl Datatype {
    /// The number of basic elements in `bytes` of packed items, or `None` if they end within an element.
    pub fn elements_in(&self, bytes: usize) -> Option<usize> {
        self.convert(bytes, |summary| summary.size, |summary| summary.elements)
    }

    /// The packed bytes of the first `elements` basic elements. `None` if that overflows or the type has none.
    pub fn bytes_of_elements(&self, elements: usize) -> Option<usize> {
        self.convert(elements, |summary| summary.elements, |summary| summary.size)
    }

    /// Measures in the unit `to` the prefix of a series of items that measures `amount` in the unit `from`.
    fn convert(&self, mut amount: usize, from: Unit, to: Unit) -> Option<usize> {
        let (mut datatype, mut total) = (self, 0usize);
        while amount > 0 {
            if from(datatype.summary()) == 0 {
                return None;
            }
            let (whole, rest) = (amount / from(datatype.summary()), amount % from(datatype.summary()));
            total = total.checked_add(whole.checked_mul(to(datatype.summary()))?)?;
            if rest == 0 {
                break;
            }
            let shape = datatype.shape();
            let [each, each_to] = [from, to].map(|unit| unit(datatype.summary()) / shape.copies());
            (amount, total) = (rest % each, total.checked_add(rest / each * each_to)?);
            let mut members = shape.members();
            while amount > 0 {
                let block;
                (block, datatype) = members.next()?;
                let Some(rest) = amount.checked_sub(from(datatype.summary()) * block.count) else { break };
                (amount, total) = (rest, total.checked_add(to(datatype.summary()) * block.count)?);
            }
        }
        Some(total)
    }

    /// The type map of `count` items, in order, as an offset, a basic type and how many of it lie end to end there.
    /// Pairs come as their two parts.
    pub fn type_map(&self, count: usize) -> TypeMap<'_> {
        let steps = Steps { offset: 0, count: if self.size() == 0 { 0 } else { count }, stride: self.extent() };
        TypeMap { frames: smallvec![Frame { steps, datatype: self, level: 0, next: 0 }] }
    }
}

type Unit = fn(&Summary) -> usize;

/// See [`Datatype::type_map`].
pub struct TypeMap<'a> {
    frames: SmallVec<[Frame<'a>; 4]>,
}

/// The steps left, the current one included, and the next part of the current one.
struct Frame<'a> {
    steps: Steps,
    datatype: &'a Datatype,
    /// How many of the type's loops are entered. At 0, the steps are its items.
    level: usize,
    next: usize,
}

impl<'a> Frame<'a> {
    /// The next loop of the type, or inside them all, its next block.
    fn enter(&mut self) -> Option<Frame<'a>> {
        let (shape, offset) = (self.datatype.shape(), self.steps.offset);
        let (steps, datatype, level) = match shape.repeats.iter().nth_back(self.level) {
            Some(_) if self.next > 0 => return None,
            Some(&Repeat { count, stride }) => (Steps { offset, count, stride }, self.datatype, self.level + 1),
            None => {
                let (block, part) = shape.member(self.next)?;
                (Steps { offset, count: block.count, stride: part.extent() }.shifted(block.offset), part, 0)
            }
        };
        self.next += 1;
        Some(Frame { steps, datatype, level, next: 0 })
    }

    /// Takes as many items as are one run of one basic type.
    fn take_run(&mut self) -> Option<(isize, Predefined, usize)> {
        let summary = self.datatype.summary();
        let basic =
            summary.uniform.filter(|basic| self.level == 0 && basic.pair().is_none() && summary.dense_limit > 0)?;
        let items = if self.steps.stride == summary.size as isize { self.steps.count } else { 1 };
        let offset = self.steps.offset.wrapping_add(summary.true_lower);
        self.steps = self.steps.skip(items);
        Some((offset, basic, summary.elements.saturating_mul(items)))
    }
}

impl Iterator for TypeMap<'_> {
    type Item = (isize, Predefined, usize);

    fn next(&mut self) -> Option<Self::Item> {
        loop {
            let frame = self.frames.last_mut()?;
            if frame.steps.count == 0 {
                self.frames.pop();
            } else if let Some(run) = frame.take_run() {
                return Some(run);
            } else if let Some(inner) = frame.enter() {
                self.frames.push(inner);
            } else {
                (frame.steps, frame.next) = (frame.steps.skip(1), 0);
            }
        }
    }
}
