//! The runs of bytes in one step of an innermost loop: evenly spaced, or listed.

use crate::strided::Moves;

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

    pub(crate) fn shifted(self, by: isize) -> Run {
        Run { offset: self.offset.wrapping_add(by), ..self }
    }

    pub(crate) fn skip(self, bytes: usize) -> Run {
        Run { offset: self.offset.wrapping_add_unsigned(bytes), len: self.len - bytes }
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
    pub fn once(offset: isize) -> Steps {
        Steps { offset, count: 1, stride: 0 }
    }

    pub fn at(self, step: usize) -> isize {
        self.offset.wrapping_add(self.stride.wrapping_mul(step as isize))
    }

    pub fn skip(self, steps: usize) -> Steps {
        Steps { offset: self.at(steps), count: self.count - steps, stride: self.stride }
    }

    pub fn shifted(self, by: isize) -> Steps {
        Steps { offset: self.offset.wrapping_add(by), ..self }
    }

    /// `count` copies of the places, `stride` bytes apart, if they are all evenly spaced. The count saturates.
    #[inline(always)]
    pub fn repeated(self, count: usize, stride: isize) -> Option<Steps> {
        if count == 1 {
            Some(self)
        } else if self.count == 1 {
            Some(Steps { count, stride, ..self })
        } else {
            let goes_on = self.stride.checked_mul(self.count as isize) == Some(stride);
            goes_on.then(|| Steps { count: self.count.saturating_mul(count), ..self })
        }
    }
}

/// `count` runs of `len` bytes, `stride` bytes apart from offset 0.
#[derive(Clone, Copy)]
pub(crate) struct Row {
    pub len: usize,
    pub count: usize,
    pub stride: isize,
}

impl Row {
    pub fn single(len: usize) -> Row {
        Row { len, count: 1, stride: 0 }
    }

    /// The runs, from the first one's offset, if they are alike and evenly spaced.
    pub fn of(runs: &[Run]) -> Option<Row> {
        let stride = runs.get(1).map_or(0, |second| second.offset.wrapping_sub(runs[0].offset));
        let is_even = runs.array_windows().all(|[run, next]| run.shifted(stride) == *next);
        is_even.then(|| Row { len: runs[0].len, count: runs.len(), stride })
    }

    pub fn steps(self) -> Steps {
        Steps { offset: 0, count: self.count, stride: self.stride }
    }

    /// A copy at each step, from the first step's offset, if together they make a row.
    #[inline(always)]
    pub fn repeated(self, steps: Steps) -> Option<Row> {
        let Steps { count, stride, .. } = self.steps().repeated(steps.count, steps.stride)?;
        let touches = stride == self.len as isize;
        Some(if touches { Row::single(self.len.saturating_mul(count)) } else { Row { count, stride, ..self } })
    }
}

/// Runs in the order they are packed. None is empty, and neighbours may touch.
pub(crate) struct RunList {
    pub offsets: Vec<isize>,
    /// The packed offset of each run, and then their size.
    pub starts: Vec<usize>,
    pub shortest: usize,
    /// Whether all have one length.
    pub is_equal: bool,
    /// The quickest way to copy a short list.
    pub moves: Option<Moves>,
}

impl RunList {
    pub fn new(runs: &[Run]) -> RunList {
        let (mut starts, mut size, mut shortest) = (Vec::with_capacity(runs.len() + 1), 0, usize::MAX);
        starts.push(0);
        starts.extend(runs.iter().map(|run| {
            (size, shortest) = (size + run.len, shortest.min(run.len));
            size
        }));
        let (offsets, is_equal) = (runs.iter().map(|run| run.offset).collect(), size == shortest * runs.len());
        RunList { offsets, starts, shortest, is_equal, moves: Moves::new(runs.iter().copied(), shortest) }
    }
}

#[derive(Clone, Copy)]
pub(crate) enum Pattern<'a> {
    Row(Row),
    List(&'a RunList),
}

impl Pattern<'_> {
    /// The number of runs.
    #[inline(always)]
    pub fn count(self) -> usize {
        match self {
            Pattern::Row(row) => row.count,
            Pattern::List(list) => list.offsets.len(),
        }
    }

    /// The packed offset of a run, or of the end.
    #[inline(always)]
    pub fn start(self, index: usize) -> usize {
        match self {
            Pattern::Row(row) => index * row.len,
            Pattern::List(list) => list.starts[index],
        }
    }

    #[inline(always)]
    pub fn size(self) -> usize {
        self.start(self.count())
    }

    #[inline(always)]
    pub fn run(self, index: usize) -> Run {
        match self {
            Pattern::Row(row) => Run { offset: row.steps().at(index), len: row.len },
            Pattern::List(list) => {
                Run { offset: list.offsets[index], len: list.starts[index + 1] - list.starts[index] }
            }
        }
    }

    /// The run that holds a packed byte, and the byte's place in it. The end is the start of a run after the last.
    #[inline(always)]
    pub fn find(self, byte: usize) -> (usize, usize) {
        let index = match self {
            _ if byte == 0 => 0,
            Pattern::Row(row) => byte / row.len,
            Pattern::List(list) if list.is_equal => byte / list.shortest,
            Pattern::List(list) => list.starts.partition_point(|&start| start <= byte) - 1,
        };
        (index, byte - self.start(index))
    }
}
