//! The bytes of a file that one access has yet to touch.

use std::ops::Range;

use ferry_datatype::{Datatype, Run, Stride};

/// `len` bytes of data from byte `from` of a type that is tiled from `origin`. All its offsets fit an `isize`.
#[derive(Clone)]
pub(super) struct Region {
    pub origin: isize,
    pub tile: Datatype,
    pub from: usize,
    pub len: usize,
    /// Each byte lies after the one before it.
    pub is_ordered: bool,
}

/// Runs in rising order, at offsets in the file.
#[derive(Default)]
pub(super) struct Stretch {
    pub strides: Vec<Stride>,
    /// The bytes of data.
    pub len: usize,
}

impl Region {
    pub fn new(origin: isize, tile: Datatype, len: usize) -> Self {
        Self { origin, tile, from: 0, len, is_ordered: true }
    }

    /// The offset of the first byte. For an empty region, one that is beyond every byte.
    pub fn start(&self) -> isize {
        if self.len == 0 { isize::MAX } else { self.offset_of(0) }
    }

    /// Holds all its bytes.
    pub fn span(&self) -> Range<isize> {
        match self.len {
            0 => 0..0,
            len if self.is_ordered => self.start()..self.offset_of(len - 1) + 1,
            _ => self.origin..isize::MAX,
        }
    }

    /// Leaves out what lies at or after this offset. It must be ordered.
    pub fn cut_at(&mut self, end: isize) {
        if self.span().end > end {
            self.len = partition_point(self.len, |byte| self.offset_of(byte) < end);
        }
    }

    pub fn advance(&mut self, len: usize) {
        (self.from, self.len) = (self.from + len, self.len - len);
    }

    /// The first run, or its first `most` bytes. There must be one.
    pub fn first_run(&self, most: usize) -> Run {
        let Stride { offset, len, .. } = self.stride_at(0);
        Run { offset, len: len.min(self.len).min(most) }
    }

    /// The first data, up to `most` bytes, the offset `end`, or a run that goes back.
    pub fn stretch(&self, most: usize, end: isize) -> Stretch {
        let (most, mut stretch) = (most.min(self.len), Stretch::default());
        for stride in self.strides(0) {
            let goes_back = stretch.strides.last().is_some_and(|last| stride.offset < last.end());
            if goes_back || !stretch.extend(stride, most, end) {
                break;
            }
        }
        stretch
    }

    fn offset_of(&self, byte: usize) -> isize {
        self.stride_at(byte).offset
    }

    #[inline]
    fn stride_at(&self, byte: usize) -> Stride {
        if self.tile.is_dense(2) {
            let offset = self.origin + self.tile.true_lower_bound() + (self.from + byte) as isize;
            return Stride::once(offset, self.len - byte);
        }
        self.strides(byte).next().expect("the byte is in the region")
    }

    fn strides(&self, skip: usize) -> impl Iterator<Item = Stride> {
        let tiles = (self.from + self.len).div_ceil(self.tile.size().max(1));
        self.tile
            .strides(tiles, self.from + skip)
            .map(|stride| Stride { offset: stride.offset + self.origin, ..stride })
    }
}

impl Stretch {
    /// Adds as much as fits. Returns whether all of it did.
    fn extend(&mut self, stride: Stride, most: usize, end: isize) -> bool {
        let room = |offset: isize| end.saturating_sub(offset).max(0) as usize;
        let overlaps = stride.step < stride.len as isize;
        let spare = room(stride.offset).checked_sub(stride.len);
        let below_end = spare.map_or(0, |spare| if overlaps { 1 } else { spare / stride.step as usize + 1 });
        let whole = stride.count.min(below_end).min((most - self.len) / stride.len);
        self.push(Stride { count: whole, ..stride });
        if whole < stride.count && !(overlaps && whole > 0) {
            let offset = stride.run(whole).offset;
            self.push(Stride::once(offset, room(offset).min(most - self.len)));
        }
        whole == stride.count
    }

    fn push(&mut self, stride: Stride) {
        if stride.len * stride.count > 0 {
            self.len += stride.len * stride.count;
            self.strides.push(stride);
        }
    }

    pub fn span(&self) -> Range<isize> {
        self.strides.first().zip(self.strides.last()).map_or(0..0, |(first, last)| first.offset..last.end())
    }

    pub fn runs(&self) -> impl Iterator<Item = Run> {
        self.strides.iter().flat_map(|stride| stride.runs())
    }
}

/// The first number below `limit` for which `holds` is false, or else `limit`.
pub(super) fn partition_point(limit: usize, holds: impl Fn(usize) -> bool) -> usize {
    let (mut low, mut high) = (0, limit);
    while low < high {
        let middle = low.midpoint(high);
        if holds(middle) { low = middle + 1 } else { high = middle }
    }
    low
}
