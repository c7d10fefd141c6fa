//! The one walk over a layout: it seeks to a packed byte, then yields the innermost loops in order.

use smallvec::SmallVec;

use crate::Datatype;
use crate::layout::{Body, Loop};
use crate::pattern::{Pattern, Row, Steps};

/// An innermost loop, less the first `skip` bytes of its first step.
#[derive(Clone, Copy)]
pub(crate) struct Leaf<'a> {
    pub steps: Steps,
    pub pattern: Pattern<'a>,
    pub skip: usize,
}

/// An outer loop: the steps left, the current one included, and the next entry of the current one.
struct Frame<'a> {
    steps: Steps,
    entries: &'a [Loop],
    next: usize,
}

#[derive(Default)]
pub(crate) struct Cursor<'a> {
    frames: SmallVec<[Frame<'a>; 4]>,
}

impl<'a> Cursor<'a> {
    /// The leaf at packed byte `from` of `count` items, in O(depth × log blocks). The cursor yields those after it.
    #[inline(always)]
    pub fn seek(&mut self, datatype: &'a Datatype, count: usize, from: usize) -> Option<Leaf<'a>> {
        let total = datatype.size().saturating_mul(count);
        if from >= total {
            return None;
        }
        if datatype.is_dense(count) {
            let steps = Steps::once(datatype.true_lower_bound());
            return Some(Leaf { steps, pattern: Pattern::Row(Row::single(total)), skip: from });
        }
        let item = datatype.layout();
        let (steps, skip) =
            item.steps.repeated(count, datatype.extent()).map(|steps| (steps, from)).unwrap_or_else(|| {
                let steps = Steps { offset: 0, count, stride: datatype.extent() }.skip(from / datatype.size());
                self.frames.push(Frame { steps, entries: std::slice::from_ref(item), next: 1 });
                (item.steps.shifted(steps.offset), from % datatype.size())
            });
        Some(self.descend(steps, &item.body, skip))
    }

    #[inline(always)]
    fn descend(&mut self, mut steps: Steps, mut body: &'a Body, mut skip: usize) -> Leaf<'a> {
        loop {
            if skip > 0 {
                (steps, skip) = (steps.skip(skip / body.size()), skip % body.size());
            }
            let table = match body.pattern() {
                Ok(pattern) => return Leaf { steps, pattern, skip },
                Err(table) => table,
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
