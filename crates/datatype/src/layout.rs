//! The compiled form of a type map: strided loops around rows and lists of runs.
//!
//! A layout shares the tables of the types it is built from, so compiling costs O(blocks). Offsets wrap: the
//! constructors have checked that those of the data fit.

use std::sync::Arc;

use smallvec::SmallVec;

use crate::Datatype;
use crate::pattern::{Pattern, Row, Run, RunList, Steps};
use crate::shape::{Block, Shape};
use crate::summary::Summary;

/// A loop of at most this many runs is written out in the list that holds it.
const UNROLL_LIMIT: usize = 8;

/// A list of equal runs costs one move for each. Where joining them makes them unequal, it costs about this many.
const MOVES_OF_UNEQUAL_RUN: usize = 4;

#[derive(Clone)]
pub(crate) struct Loop {
    pub steps: Steps,
    pub body: Body,
}

#[derive(Clone)]
pub(crate) enum Body {
    Row(Row),
    List(Arc<RunList>),
    Loops(Arc<Table>),
}

/// Loops in the order they are packed. None is empty.
pub(crate) struct Table {
    pub entries: Vec<Loop>,
    /// The packed offset at which each entry ends.
    ends: Vec<usize>,
}

impl Table {
    fn new(entries: Vec<Loop>) -> Table {
        let mut size = 0;
        let ends = entries.iter().map(|entry| {
            size += entry.steps.count * entry.body.size();
            size
        });
        Table { ends: ends.collect(), entries }
    }

    /// The entry that holds a packed byte, and the byte's place in it.
    pub fn find(&self, byte: usize) -> (usize, usize) {
        let index = if byte == 0 { 0 } else { self.ends.partition_point(|&end| end <= byte) };
        (index, byte - self.ends[..index].last().unwrap_or(&0))
    }
}

impl Body {
    pub fn size(&self) -> usize {
        match self {
            Body::Row(row) => Pattern::Row(*row).size(),
            Body::List(list) => Pattern::List(list).size(),
            Body::Loops(table) => table.ends[table.ends.len() - 1],
        }
    }

    /// Its runs, or else its loops.
    #[inline(always)]
    pub fn pattern(&self) -> Result<Pattern<'_>, &Table> {
        match self {
            Body::Row(row) => Ok(Pattern::Row(*row)),
            Body::List(list) => Ok(Pattern::List(list)),
            Body::Loops(table) => Err(table),
        }
    }
}

impl Loop {
    /// The shape must hold data.
    pub fn compile(shape: &Shape) -> Loop {
        let blocks = match (&shape.types[..], &shape.blocks[..]) {
            ([datatype], &[block]) => Loop::of_block(block, datatype),
            _ => Sequence::of_blocks(shape).into_loop(),
        };
        let whole = shape.repeats.iter().fold(blocks, |inner, repeat| inner.repeated(repeat.count, repeat.stride));
        if whole.steps.count == 1 || whole.short_pattern().is_none() {
            return whole;
        }
        // As one step, many items of it make one innermost loop.
        let mut sequence = Sequence::default();
        sequence.push(whole);
        sequence.into_loop()
    }

    fn once(offset: isize, body: Body) -> Loop {
        Loop { steps: Steps::once(offset), body }
    }

    fn of_block(block: Block, datatype: &Datatype) -> Loop {
        if let Some(run) = dense_run(block, datatype.summary()) {
            return Loop::once(run.offset, Body::Row(Row::single(run.len)));
        }
        let items = datatype.layout().clone().repeated(block.count, datatype.extent());
        Loop { steps: items.steps.shifted(block.offset), ..items }
    }

    #[inline(always)]
    fn repeated(self, count: usize, stride: isize) -> Loop {
        let Some(steps) = self.steps.repeated(count, stride) else {
            let body = Body::Loops(Arc::new(Table::new(vec![self])));
            return Loop { steps: Steps { offset: 0, count, stride }, body };
        };
        match self.body {
            Body::Row(row) if let Some(row) = row.repeated(steps) => Loop::once(steps.offset, Body::Row(row)),
            body => Loop { steps, body },
        }
    }

    /// The runs of each step, if the loop is short enough to write out.
    fn short_pattern(&self) -> Option<Pattern<'_>> {
        self.body.pattern().ok().filter(|pattern| pattern.count() * self.steps.count <= UNROLL_LIMIT)
    }
}

#[inline(always)]
fn dense_run(Block { offset, count }: Block, item: &Summary) -> Option<Run> {
    (count <= item.dense_limit).then(|| Run { offset: offset.wrapping_add(item.true_lower), len: count * item.size })
}

/// Loops and then runs, in order, on their way to becoming one loop.
#[derive(Default)]
struct Sequence {
    loops: Vec<Loop>,
    runs: SmallVec<[Run; UNROLL_LIMIT]>,
}

impl Sequence {
    fn of_blocks(shape: &Shape) -> Sequence {
        let mut sequence = Sequence::default();
        sequence.runs.reserve_exact(shape.blocks.len());
        for (datatype, blocks) in shape.groups().filter(|(datatype, _)| datatype.size() > 0) {
            let summary = *datatype.summary();
            for &block in blocks.iter().filter(|block| block.count > 0) {
                match dense_run(block, &summary) {
                    Some(run) => sequence.runs.push(run),
                    None => sequence.push(Loop::of_block(block, datatype)),
                }
            }
        }
        sequence
    }

    fn push(&mut self, next: Loop) {
        let Some(pattern) = next.short_pattern() else {
            self.end_runs();
            return self.loops.push(next);
        };
        for origin in (0..next.steps.count).map(|step| next.steps.at(step)) {
            self.runs.extend((0..pattern.count()).map(|index| pattern.run(index).shifted(origin)));
        }
    }

    fn end_runs(&mut self) {
        if !self.runs.is_empty() {
            let runs = self.take_runs();
            self.loops.push(runs);
        }
    }

    fn into_loop(mut self) -> Loop {
        if self.loops.is_empty() {
            return self.take_runs();
        }
        self.end_runs();
        match <[Loop; 1]>::try_from(self.loops) {
            Ok([only]) => only,
            Err(loops) => Loop::once(0, Body::Loops(Arc::new(Table::new(loops)))),
        }
    }

    fn take_runs(&mut self) -> Loop {
        let runs = joined_where_it_pays(&mut self.runs);
        let taken = match Row::of(runs) {
            Some(row) => Loop::once(runs[0].offset, Body::Row(row)),
            None => Loop::once(0, Body::List(Arc::new(RunList::new(runs)))),
        };
        self.runs.clear();
        taken
    }
}

/// Joins the runs that touch, unless a long list of equal runs copies faster as it is.
fn joined_where_it_pays(runs: &mut [Run]) -> &[Run] {
    if runs.len() > UNROLL_LIMIT && runs.iter().all(|run| run.len == runs[0].len) {
        let apart = runs.array_windows().filter(|[run, next]| run.end() != next.offset);
        let enough = (runs.len() / MOVES_OF_UNEQUAL_RUN).max(UNROLL_LIMIT);
        if apart.take(enough).count() == enough {
            return runs;
        }
    }
    let mut last = 0;
    for index in 1..runs.len() {
        if runs[last].end() == runs[index].offset {
            runs[last].len += runs[index].len;
        } else {
            last += 1;
            runs[last] = runs[index];
        }
    }
    &runs[..=last]
}
