//! The compiled form of a type map: runs of bytes and strided loops, with adjacent runs merged.
//!
//! A layout shares the tables of the types it is built from, so compiling costs O(members). Offsets wrap: the
//! constructors have checked that those of the data fit.

use std::sync::{Arc, OnceLock};

use crate::Predefined;
use crate::strided::Moves;

/// A loop of at most this many runs is written out in the list that holds it.
const UNROLL_LIMIT: usize = 8;

/// Consecutive bytes of data, `offset` bytes from a buffer's base.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Run {
    pub offset: isize,
    pub len: usize,
}

impl Run {
    pub(crate) fn end(self) -> isize {
        self.offset.wrapping_add_unsigned(self.len)
    }
}

/// `count` places, `stride` bytes apart.
#[derive(Clone, Copy)]
pub(crate) struct Steps {
    pub offset: isize,
    pub count: usize,
    pub stride: isize,
}

impl Steps {
    pub fn at(self, step: usize) -> isize {
        self.offset.wrapping_add(self.stride.wrapping_mul(step as isize))
    }

    pub fn skip(self, steps: usize) -> Steps {
        Steps { offset: self.at(steps), count: self.count - steps, stride: self.stride }
    }

    pub fn shifted(self, by: isize) -> Steps {
        Steps { offset: self.offset.wrapping_add(by), ..self }
    }
}

#[derive(Clone)]
pub(crate) struct Loop {
    pub steps: Steps,
    pub body: Body,
}

#[derive(Clone)]
pub(crate) enum Body {
    /// One run of this length.
    Run(usize),
    Runs(Arc<Table<Run>>),
    Loops(Arc<Table<Loop>>),
}

/// Entries in the order they are packed. None is empty.
pub(crate) struct Table<T> {
    pub entries: Vec<T>,
    /// The packed offset of each entry.
    starts: Vec<usize>,
    pub size: usize,
    /// The quickest way to copy a short list of runs.
    pub moves: Option<Moves>,
}

impl<T> Table<T> {
    fn new(entries: Vec<T>, size_of: impl Fn(&T) -> usize) -> Table<T> {
        let mut size = 0;
        let mut starts = Vec::with_capacity(entries.len());
        for entry in &entries {
            starts.push(size);
            size += size_of(entry);
        }
        Table { entries, starts, size, moves: None }
    }

    /// The entry that holds a packed byte, and the byte's place in it.
    pub fn find(&self, byte: usize) -> (usize, usize) {
        let index = if byte == 0 { 0 } else { self.starts.partition_point(|&start| start <= byte) - 1 };
        (index, byte - self.starts[index])
    }
}

impl Body {
    pub fn size(&self) -> usize {
        match self {
            Body::Run(len) => *len,
            Body::Runs(table) => table.size,
            Body::Loops(table) => table.size,
        }
    }
}

impl Loop {
    fn once(offset: isize, body: Body) -> Loop {
        Loop { steps: Steps { offset, count: 1, stride: 0 }, body }
    }

    fn new(steps: Steps, body: &Body) -> Loop {
        match *body {
            Body::Run(len) if steps.stride == len as isize => Loop::once(steps.offset, Body::Run(len * steps.count)),
            _ => Loop { steps, body: body.clone() },
        }
    }

    pub fn shifted(self, by: isize) -> Loop {
        Loop { steps: self.steps.shifted(by), body: self.body }
    }

    fn as_run(&self) -> Option<Run> {
        match self.body {
            Body::Run(len) if self.steps.count == 1 => Some(Run { offset: self.steps.offset, len }),
            _ => None,
        }
    }
}

/// Loops in order, on their way to becoming one.
#[derive(Default)]
struct Sequence(Vec<Loop>);

impl Sequence {
    fn push(&mut self, next: Loop) {
        let runs = match &next.body {
            Body::Run(len) => &[Run { offset: 0, len: *len }][..],
            Body::Runs(table) => &table.entries,
            Body::Loops(_) => return self.0.push(next),
        };
        if runs.len() * next.steps.count > UNROLL_LIMIT {
            return self.0.push(next.clone());
        }
        for step in 0..next.steps.count {
            for run in runs {
                self.push_run(Run { offset: next.steps.at(step).wrapping_add(run.offset), len: run.len });
            }
        }
    }

    fn push_run(&mut self, run: Run) {
        if let Some(last) = self.0.last_mut()
            && let Some(before) = last.as_run().filter(|before| before.end() == run.offset)
        {
            last.body = Body::Run(before.len + run.len);
        } else {
            self.0.push(Loop::once(run.offset, Body::Run(run.len)));
        }
    }

    /// The sequence as one loop, a strided one if its runs are evenly spaced.
    fn into_loop(mut self) -> Loop {
        if self.0.len() <= 1 {
            return self.0.pop().unwrap_or(Loop::once(0, Body::Run(0)));
        }
        self.evenly_spaced().unwrap_or_else(|| self.into_table())
    }

    fn evenly_spaced(&self) -> Option<Loop> {
        let (first, second) = (self.0[0].as_run()?, self.0[1].as_run()?);
        let steps =
            Steps { offset: first.offset, count: self.0.len(), stride: second.offset.wrapping_sub(first.offset) };
        let in_step = |(step, entry): (usize, &Loop)| entry.as_run() == Some(Run { offset: steps.at(step), ..first });
        self.0.iter().enumerate().all(in_step).then_some(Loop { steps, body: Body::Run(first.len) })
    }

    fn into_table(self) -> Loop {
        let body = match self.0.iter().map(Loop::as_run).collect::<Option<Vec<_>>>() {
            Some(runs) => Body::Runs(Arc::new(Table { moves: Moves::new(&runs), ..Table::new(runs, |run| run.len) })),
            None => Body::Loops(Arc::new(Table::new(self.0, |entry| entry.steps.count * entry.body.size()))),
        };
        Loop::once(0, body)
    }
}

pub(crate) struct Layout {
    whole: Loop,
    /// The same data as a loop of one step, which an outer loop can repeat.
    item: OnceLock<Loop>,
}

impl Layout {
    pub fn new(parts: impl Iterator<Item = Loop>) -> Layout {
        let mut sequence = Sequence::default();
        parts.for_each(|part| sequence.push(part));
        Layout { whole: sequence.into_loop(), item: OnceLock::new() }
    }

    pub fn predefined(predefined: Predefined) -> Layout {
        let run = |offset: usize, part: Predefined| Loop::once(offset as isize, Body::Run(part.size()));
        match predefined.pair() {
            Some((value, index, offset)) => Layout::new([run(0, value), run(offset, index)].into_iter()),
            None => Layout::new([run(0, predefined)].into_iter()),
        }
    }

    pub fn is_one_run(&self) -> bool {
        self.whole.as_run().is_some()
    }

    pub fn item(&self) -> &Loop {
        if self.whole.steps.count == 1 {
            return &self.whole;
        }
        self.item.get_or_init(|| {
            let mut sequence = Sequence::default();
            sequence.push(self.whole.clone());
            sequence.into_table()
        })
    }

    /// `count` items, `stride` bytes apart, as one loop.
    pub fn items(&self, count: usize, stride: isize) -> (Steps, &Body) {
        let inner = self.whole.steps;
        if count == 1 || (inner.count > 1 && inner.stride.checked_mul(inner.count as isize) == Some(stride)) {
            return (Steps { count: inner.count.saturating_mul(count), ..inner }, &self.whole.body);
        }
        let item = self.item();
        (Steps { offset: item.steps.offset, count, stride }, &item.body)
    }

    pub fn repeated(&self, count: usize, stride: isize) -> Loop {
        let (steps, body) = self.items(count, stride);
        Loop::new(steps, body)
    }
}
