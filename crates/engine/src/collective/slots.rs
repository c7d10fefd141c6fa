//! The blocks of a gather or an allgather, however the caller lays them out.

use ferry_datatype::{Buffer, Source, Target};

use super::blocks::{Cuts, Targets, even_targets, targets};

/// A block to write for each rank, at any packed offset.
pub trait Slots: Send + Sync {
    fn len(&self, rank: usize) -> usize;

    /// The bytes of all blocks, and of the longest.
    fn total_and_longest(&self) -> (usize, usize);

    /// Items that hold the block, and the packed offset at which it starts.
    fn source(&self, rank: usize) -> (Source<'_>, usize);

    /// The data is dense, or all of the block.
    fn store(&mut self, rank: usize, offset: usize, data: Source<'_>);

    fn target(&mut self, rank: usize) -> Target<'_>;

    fn targets(&mut self) -> Targets<'_>;
}

/// Equal blocks, side by side.
pub struct Even<'a> {
    all: Target<'a>,
    blocks: usize,
    len: usize,
}

impl<'a> Even<'a> {
    #[inline(always)]
    pub fn new(all: Target<'a>, blocks: usize) -> Self {
        Self { len: all.len() / blocks, all, blocks }
    }
}

impl Slots for Even<'_> {
    #[inline(always)]
    fn len(&self, _: usize) -> usize {
        self.len
    }

    #[inline(always)]
    fn total_and_longest(&self) -> (usize, usize) {
        (self.all.len(), self.len)
    }

    #[inline(always)]
    fn source(&self, rank: usize) -> (Source<'_>, usize) {
        (self.all.source(), rank * self.len)
    }

    #[inline(always)]
    fn store(&mut self, rank: usize, offset: usize, data: Source<'_>) {
        match data.is_dense() {
            true => self.all.unpack_from(rank * self.len + offset, data),
            false => self.target(rank).copy_from(data),
        }
    }

    #[inline(always)]
    fn target(&mut self, rank: usize) -> Target<'_> {
        let count = self.all.count() / self.blocks;
        self.all.reborrow().items(rank * count..(rank + 1) * count)
    }

    fn targets(&mut self) -> Targets<'_> {
        even_targets(self.all.reborrow(), self.blocks)
    }
}

impl Slots for &mut [Buffer] {
    #[inline(always)]
    fn len(&self, rank: usize) -> usize {
        self[rank].len()
    }

    #[inline(always)]
    fn total_and_longest(&self) -> (usize, usize) {
        total_and_longest(self.iter().map(Buffer::len))
    }

    #[inline(always)]
    fn source(&self, rank: usize) -> (Source<'_>, usize) {
        (self[rank].source(), 0)
    }

    #[inline(always)]
    fn store(&mut self, rank: usize, offset: usize, data: Source<'_>) {
        match offset {
            0 => self[rank].target().copy_from(data),
            _ => self[rank].target().unpack_from(offset, data),
        }
    }

    #[inline(always)]
    fn target(&mut self, rank: usize) -> Target<'_> {
        self[rank].target()
    }

    fn targets(&mut self) -> Targets<'_> {
        targets(self)
    }
}

/// Some consecutive blocks of packed bytes, with each one's start and then the end of the last.
pub struct Cut<'a> {
    pub bytes: Target<'a>,
    pub starts: &'a [usize],
}

impl Slots for Cut<'_> {
    #[inline(always)]
    fn len(&self, rank: usize) -> usize {
        Cuts::At(self.starts).block(rank).len()
    }

    #[inline(always)]
    fn total_and_longest(&self) -> (usize, usize) {
        total_and_longest((1..self.starts.len()).map(|next| self.len(next - 1)))
    }

    #[inline(always)]
    fn source(&self, rank: usize) -> (Source<'_>, usize) {
        (self.bytes.source(), self.starts[rank])
    }

    #[inline(always)]
    fn store(&mut self, rank: usize, offset: usize, data: Source<'_>) {
        self.bytes.reborrow().items(self.starts[rank] + offset..self.starts[rank + 1]).copy_from(data);
    }

    fn target(&mut self, rank: usize) -> Target<'_> {
        self.bytes.reborrow().items(Cuts::At(self.starts).block(rank))
    }

    fn targets(&mut self) -> Targets<'_> {
        let (cuts, blocks) = (Cuts::At(self.starts), self.starts.len() - 1);
        cuts.targets(self.bytes.reborrow().items(cuts.span(0..blocks)), blocks)
    }
}

fn total_and_longest(lens: impl Iterator<Item = usize>) -> (usize, usize) {
    lens.fold((0, 0), |(total, longest), len| (total + len, longest.max(len)))
}
