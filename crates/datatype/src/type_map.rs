//! Walks over the basic elements of a datatype.

use smallvec::{SmallVec, smallvec};

use crate::datatype::Member;
use crate::layout::Steps;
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
            let (each, each_to) = (from(datatype.summary()), to(datatype.summary()));
            total = total.checked_add(amount.checked_div(each)?.checked_mul(each_to)?)?;
            amount %= each;
            let mut members = datatype.members().iter();
            while amount > 0 {
                let member = members.next()?;
                datatype = &member.datatype;
                let Some(rest) = amount.checked_sub(from(datatype.summary()) * member.count) else { break };
                (amount, total) = (rest, total.checked_add(to(datatype.summary()) * member.count)?);
            }
        }
        Some(total)
    }

    /// The type map of `count` items, in order, as an offset, a basic type and how many of it lie end to end there.
    /// Pairs come as their two parts.
    pub fn type_map(&self, count: usize) -> TypeMap<'_> {
        let steps = Steps { offset: 0, count: if self.size() == 0 { 0 } else { count }, stride: self.extent() };
        TypeMap { frames: smallvec![Frame { steps, datatype: self, next: 0 }] }
    }
}

type Unit = fn(&Summary) -> usize;

/// See [`Datatype::type_map`].
pub struct TypeMap<'a> {
    frames: SmallVec<[Frame<'a>; 4]>,
}

/// The items left, the current one included, and the next member of the current one.
struct Frame<'a> {
    steps: Steps,
    datatype: &'a Datatype,
    next: usize,
}

impl Frame<'_> {
    /// Takes as many items as are one run of one basic type.
    fn take_run(&mut self) -> Option<(isize, Predefined, usize)> {
        let summary = self.datatype.summary();
        let basic = summary.uniform.filter(|basic| basic.pair().is_none() && summary.dense_limit > 0)?;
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
            } else if let Some(&Member { offset, count, stride, ref datatype }) =
                frame.datatype.members().get(frame.next)
            {
                frame.next += 1;
                let steps = Steps { offset, count, stride }.shifted(frame.steps.offset);
                self.frames.push(Frame { steps, datatype, next: 0 });
            } else {
                (frame.steps, frame.next) = (frame.steps.skip(1), 0);
            }
        }
    }
}
