//! The bytes that an access touches, and an index of accesses by address.

use std::collections::BTreeMap;

use ferry_datatype::{Buffer, Datatype, Run};

use super::post::{Span, wire};

/// Runs beyond so many count only towards the bounds.
const MOST_RUNS: usize = 1024;
/// How many neighbours of about one length a search looks at, on each side of its start.
const MOST_CANDIDATES: usize = 64;

#[derive(Clone, Default)]
pub(super) struct Footprint {
    /// Apart and in order.
    pub runs: Vec<Span>,
    pub bounds: Span,
    pub is_partial: bool,
}

wire!(Footprint { runs, bounds, is_partial });

pub(super) fn common(one: &Span, other: &Span) -> Option<Span> {
    Some(one.start.max(other.start)..one.end.min(other.end)).filter(|both| !both.is_empty())
}

impl Footprint {
    /// Of the first `len` bytes of some blocks. Also gives bytes that they hold twice.
    pub fn of_blocks(blocks: &[Buffer], mut len: usize) -> (Self, Option<Span>) {
        let mut footprint = Self::default();
        for block in blocks.iter().map(Buffer::source) {
            footprint.add(block.base().addr() as isize, block.count(), block.datatype(), len);
            len = len.saturating_sub(block.len());
        }
        footprint.sorted()
    }

    pub fn of_items(count: usize, datatype: &Datatype, len: usize) -> (Self, Option<Span>) {
        let mut footprint = Self::default();
        footprint.add(0, count, datatype, len);
        footprint.sorted()
    }

    fn add(&mut self, base: isize, count: usize, datatype: &Datatype, len: usize) {
        let mut len = len.min(count.saturating_mul(datatype.size()));
        let Some((lowest, span)) = datatype.span(count).filter(|_| len > 0) else { return };
        let at = |offset: isize, len: usize| {
            base.wrapping_add(offset)..base.wrapping_add(offset).saturating_add(len as isize)
        };
        let whole = at(lowest, if datatype.is_dense(count) { len } else { span });
        self.bounds = match self.bounds.is_empty() {
            true => whole.clone(),
            false => whole.start.min(self.bounds.start)..whole.end.max(self.bounds.end),
        };
        if datatype.is_dense(count) {
            return self.runs.push(whole);
        }
        let runs = datatype.strides(count, 0).flat_map(|stride| stride.runs());
        for Run { offset, len: run } in runs.take(MOST_RUNS.saturating_sub(self.runs.len())) {
            let run = len.min(run);
            self.runs.push(at(offset, run));
            len -= run;
            if len == 0 {
                return;
            }
        }
        self.is_partial = true;
    }

    fn sorted(mut self) -> (Self, Option<Span>) {
        let mut twice = None;
        self.runs.sort_unstable_by_key(|run| run.start);
        self.runs.dedup_by(|later, earlier| {
            let joins = later.start <= earlier.end;
            if joins {
                twice = twice.take().or(common(earlier, later));
                earlier.end = earlier.end.max(later.end);
            }
            joins
        });
        (self, twice)
    }

    pub fn shift(&mut self, by: isize) {
        for run in self.runs.iter_mut().chain([&mut self.bounds]) {
            *run = run.start.wrapping_add(by)..run.end.wrapping_add(by);
        }
    }

    /// The first run of bytes that both touch.
    pub fn overlap(&self, other: &Footprint) -> Option<Span> {
        common(&self.bounds, &other.bounds)?;
        let (mut ours, mut theirs) = (0, 0);
        loop {
            let (one, another) = (self.runs.get(ours)?, other.runs.get(theirs)?);
            match common(one, another) {
                None if one.end <= another.start => ours += 1,
                None => theirs += 1,
                both => return both,
            }
        }
    }
}

/// Spans are kept by the power of two of their length, which says how far before an address one can start and reach it.
pub(super) struct Index<T> {
    entries: BTreeMap<(u32, isize, u64), (isize, T)>,
}

impl<T> Default for Index<T> {
    fn default() -> Self {
        Self { entries: BTreeMap::new() }
    }
}

fn key(span: &Span, id: u64) -> (u32, isize, u64) {
    (span.len().next_power_of_two().ilog2(), span.start, id)
}

impl<T> Index<T> {
    pub fn insert(&mut self, span: &Span, id: u64, value: T) {
        if !span.is_empty() {
            self.entries.insert(key(span, id), (span.end, value));
        }
    }

    pub fn remove(&mut self, span: &Span, id: u64) {
        self.entries.remove(&key(span, id));
    }

    /// Those that meet the span. Where many crowd together, only those that start nearest, and the higher ids.
    pub fn meeting(&self, &Span { start, end }: &Span) -> impl Iterator<Item = &T> {
        let class_from = |least: u32| self.entries.range((least, isize::MIN, 0)..).next().map(|(key, _)| key.0);
        let classes = std::iter::successors(class_from(0).filter(|_| start < end), move |class| class_from(class + 1));
        let near = classes.flat_map(move |class| {
            let earliest = start.saturating_sub_unsigned((1 << class) - 1);
            let (middle, within) = ((class, start + 1, 0), |keys| self.entries.range(keys));
            let before = within((class, earliest, 0)..middle).rev().take(MOST_CANDIDATES);
            before.chain(within(middle..(class, end, 0)).take(MOST_CANDIDATES))
        });
        near.filter(move |(_, (its_end, _))| *its_end > start).map(|(_, (_, value))| value)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_column_of_a_matrix_finds_itself() {
        let mut index = Index::default();
        (0..500).for_each(|column| index.insert(&(column..column + 9000), 0, column));
        assert!((0..500).all(|column| index.meeting(&(column..column + 9000)).any(|&found| found == column)));
    }

    #[test]
    fn overlaps_are_those_of_the_bytes() {
        let mut random = fastrand::Rng::with_seed(19);
        for _ in 0..2000 {
            let mut draw = || {
                let runs: Vec<_> = (0..4).map(|_| random.isize(0..80)).map(|at| at..at + 1 + at % 9).collect();
                let bytes: Vec<_> = runs.iter().cloned().flatten().collect();
                (Footprint { runs, bounds: 0..99, is_partial: false }.sorted(), bytes)
            };
            let (((one, twice), bytes), ((other, _), others)) = (draw(), draw());
            let first = bytes.iter().copied().filter(|byte| others.contains(byte)).min();
            assert_eq!(one.overlap(&other).map(|both| both.start), first);
            assert_eq!(twice.is_some(), one.runs.iter().map(Span::len).sum::<usize>() < bytes.len());
            let mut index = Index::default();
            one.runs.iter().zip(0..).for_each(|(run, id)| index.insert(run, id, ()));
            let meeting = one.runs.iter().filter(|run| common(run, &other.runs[0]).is_some());
            assert_eq!(index.meeting(&other.runs[0]).count(), meeting.count());
        }
    }
}
