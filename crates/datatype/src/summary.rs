//! The size, bounds and other facts of a type map that are known without walking it.

use std::slice;

use crate::shape::{Block, Repeat, Shape};
use crate::{Datatype, Memory, Predefined, Result, TypeError};

#[derive(Clone, Copy, Debug)]
pub(crate) struct Summary {
    pub size: usize,
    /// The greatest count of items whose data is one run.
    pub dense_limit: usize,
    /// The same in host memory, and 0 on a device. So one comparison tells whether a plain copy will do.
    pub plain_limit: usize,
    pub true_lower: isize,
    pub true_extent: isize,
    pub lower: isize,
    pub extent: isize,
    /// Whether the bound was set by a resize or a marker, and so overrides the data around it.
    pub explicit_lower: bool,
    pub explicit_upper: bool,
    pub is_derived: bool,
    pub memory: Memory,
    pub uniform: Option<Predefined>,
    pub alignment: usize,
    pub elements: usize,
    pub external32_size: usize,
    pub depth: usize,
}

pub(crate) static PREDEFINED: [Summary; Predefined::ALL.len()] = all_predefined(Memory::Host);
pub(crate) static PREDEFINED_ON_DEVICE: [Summary; Predefined::ALL.len()] = all_predefined(Memory::Device);

const fn all_predefined(memory: Memory) -> [Summary; Predefined::ALL.len()] {
    let mut table = [Summary::EMPTY; Predefined::ALL.len()];
    let mut index = 0;
    while index < table.len() {
        table[index] = Summary::predefined(Predefined::ALL[index]).placed_in(memory);
        index += 1;
    }
    table
}

/// How the bounds of a new type follow from its blocks.
#[derive(Clone, Copy)]
pub(crate) enum Bounds {
    /// Padded as a C compiler pads a struct, unless a block has an explicit upper bound.
    Aligned,
    Explicit {
        lower: isize,
        extent: isize,
    },
}

impl Default for Summary {
    #[inline(always)]
    fn default() -> Summary {
        Summary::EMPTY
    }
}

impl Summary {
    const EMPTY: Summary = Summary {
        size: 0,
        is_derived: false,
        memory: Memory::Host,
        dense_limit: usize::MAX,
        plain_limit: usize::MAX,
        true_lower: 0,
        true_extent: 0,
        lower: 0,
        extent: 0,
        explicit_lower: false,
        explicit_upper: false,
        uniform: None,
        alignment: 1,
        elements: 0,
        external32_size: 0,
        depth: 0,
    };

    const fn predefined(predefined: Predefined) -> Summary {
        let size = predefined.size();
        let (span, elements) = match predefined.pair() {
            Some((_, index, at)) => (at + index.size(), 2),
            None => (size, (size > 0) as usize),
        };
        let mut summary = Summary {
            size,
            true_extent: span as isize,
            extent: span.next_multiple_of(predefined.alignment()) as isize,
            explicit_lower: matches!(predefined, Predefined::Lb),
            explicit_upper: matches!(predefined, Predefined::Ub),
            uniform: Some(predefined),
            alignment: predefined.alignment(),
            elements,
            external32_size: predefined.external32_size(),
            ..Summary::EMPTY
        };
        summary.set_dense_limit(span == size);
        summary
    }

    /// Fills in an empty summary, in one pass over the blocks.
    #[inline(never)]
    pub fn derive(&mut self, shape: &Shape, bounds: Bounds) -> Result<()> {
        // These are the shape's groups. Where the compiler sees that there is one, or one block in each, it drops a loop.
        let outcome = match (&shape.types[..], &shape.blocks[..]) {
            ([datatype], [block]) => self.sum_up([(datatype, slice::from_ref(block))], shape, bounds),
            ([datatype], blocks) => self.sum_up([(datatype, blocks)], shape, bounds),
            (types, blocks) => self.sum_up(types.iter().zip(blocks.iter().map(slice::from_ref)), shape, bounds),
        };
        outcome.ok_or(TypeError::Overflow)
    }

    #[inline(always)]
    fn sum_up<'a>(
        &mut self,
        groups: impl IntoIterator<Item = (&'a Datatype, &'a [Block])>,
        shape: &Shape,
        bounds: Bounds,
    ) -> Option<()> {
        let (mut reach, copies) = (Reach::NOTHING, shape.copies());
        for (datatype, blocks) in groups {
            let part = datatype.summary();
            self.depth = self.depth.max(part.depth + 1);
            if copies > 0 && (part.size > 0 || part.explicit_lower || part.explicit_upper) {
                self.add_data(part, reach.include(part, blocks)?.saturating_mul(copies))?;
            }
        }
        if self.size == 0 {
            self.uniform = shape.types.first().and_then(Datatype::uniform);
        }
        self.set_bounds(reach, &shape.repeats, bounds)
    }

    const fn set_dense_limit(&mut self, one_run: bool) {
        let tiles = self.size == 0 || (one_run && self.extent == self.size as isize);
        self.dense_limit = if tiles { usize::MAX } else { one_run as usize };
        self.plain_limit = self.dense_limit;
    }

    pub const fn placed_in(self, memory: Memory) -> Summary {
        Summary { memory, plain_limit: if matches!(memory, Memory::Host) { self.dense_limit } else { 0 }, ..self }
    }

    #[inline(always)]
    fn add_data(&mut self, part: &Summary, count: usize) -> Option<()> {
        if part.size > 0 && count > 0 {
            self.uniform = part.uniform.filter(|_| self.size == 0 || self.uniform == part.uniform);
            self.size = part.size.checked_mul(count)?.checked_add(self.size)?;
            isize::try_from(self.size).ok()?;
            // Neither of these can exceed the size.
            self.elements += part.elements * count;
            self.external32_size += part.external32_size * count;
            self.alignment = self.alignment.max(part.alignment);
        }
        Some(())
    }

    #[inline(always)]
    fn set_bounds(&mut self, mut reach: Reach, repeats: &[Repeat], bounds: Bounds) -> Option<()> {
        (self.explicit_lower, self.explicit_upper) = (reach.explicit_lower, reach.explicit_upper);
        if self.size > 0 || self.explicit_lower || self.explicit_upper {
            repeats.iter().try_for_each(|&repeat| reach.repeat(repeat, self.size > 0))?;
            (self.lower, self.extent) = reach.bounds.lower_and_extent()?;
        }
        if self.size > 0 {
            (self.true_lower, self.true_extent) = reach.data.lower_and_extent()?;
        }
        match bounds {
            Bounds::Explicit { lower, extent } => {
                (self.lower, self.extent, self.explicit_lower, self.explicit_upper) = (lower, extent, true, true);
            }
            Bounds::Aligned if !self.explicit_upper => {
                // Alignments are powers of two.
                self.extent = self.extent.checked_add(self.alignment as isize - 1)? & -(self.alignment as isize);
            }
            Bounds::Aligned => {}
        }
        self.set_dense_limit(reach.is_one_run);
        self.lower.checked_add(self.extent).map(drop)
    }
}

#[derive(Clone, Copy)]
struct Span {
    lower: isize,
    upper: isize,
}

impl Span {
    const NOTHING: Span = Span { lower: isize::MAX, upper: isize::MIN };

    fn at(offset: isize) -> Span {
        Span { lower: offset, upper: offset }
    }

    fn including(self, other: Span) -> Span {
        Span { lower: self.lower.min(other.lower), upper: self.upper.max(other.upper) }
    }

    /// What `count` copies cover, `stride` bytes apart. There is at least one.
    #[inline(always)]
    fn repeated(self, count: usize, stride: isize) -> Option<Span> {
        let travel = isize::try_from(count - 1).ok()?.checked_mul(stride)?;
        Some(if travel < 0 {
            Span { lower: self.lower.checked_add(travel)?, ..self }
        } else {
            Span { upper: self.upper.checked_add(travel)?, ..self }
        })
    }

    /// What is covered by a range of these bounds at each origin in this span.
    fn widened(self, lower: isize, extent: isize) -> Option<Span> {
        Some(Span { lower: self.lower.checked_add(lower)?, upper: self.upper.checked_add(lower + extent)? })
    }

    fn lower_and_extent(self) -> Option<(isize, isize)> {
        Some((self.lower, self.upper.checked_sub(self.lower)?))
    }
}

/// How far the blocks seen so far reach. Each method gives `None` on overflow.
struct Reach {
    data: Span,
    /// Once a bound is explicit, only explicit ones count.
    bounds: Span,
    explicit_lower: bool,
    explicit_upper: bool,
    is_one_run: bool,
}

impl Reach {
    const NOTHING: Reach = Reach {
        data: Span::NOTHING,
        bounds: Span::NOTHING,
        explicit_lower: false,
        explicit_upper: false,
        is_one_run: true,
    };

    /// Returns the number of items in the blocks, which saturates.
    #[inline(always)]
    fn include(&mut self, part: &Summary, blocks: &[Block]) -> Option<usize> {
        let (mut origins, mut items, extent) = (Span::NOTHING, 0usize, part.extent);
        for block in blocks.iter().filter(|block| block.count > 0) {
            origins = origins.including(Span::at(block.offset).repeated(block.count, extent)?);
            items = items.saturating_add(block.count);
        }
        if items == 0 {
            return Some(0);
        }
        if part.size > 0 {
            self.is_one_run = self.is_one_run && self.runs_on(part, blocks);
            self.data = self.data.including(origins.widened(part.true_lower, part.true_extent)?);
        }
        let new = origins.widened(part.lower, part.extent)?;
        let both = self.bounds.including(new);
        let decide = |was_explicit: &mut bool, is_explicit: bool, [old, new, both]: [isize; 3]| {
            let bound = if *was_explicit == is_explicit {
                both
            } else if is_explicit {
                new
            } else {
                old
            };
            *was_explicit |= is_explicit;
            bound
        };
        self.bounds = Span {
            lower: decide(&mut self.explicit_lower, part.explicit_lower, [self.bounds.lower, new.lower, both.lower]),
            upper: decide(&mut self.explicit_upper, part.explicit_upper, [self.bounds.upper, new.upper, both.upper]),
        };
        Some(items)
    }

    /// Whether the data of each block is one run, which starts where the data before it ends.
    #[inline(always)]
    fn runs_on(&self, part: &Summary, blocks: &[Block]) -> bool {
        let mut end = (self.data.lower < self.data.upper).then_some(self.data.upper);
        blocks.iter().filter(|block| block.count > 0).all(|block| {
            let start = block.offset.wrapping_add(part.true_lower);
            let before = end.replace(start.wrapping_add_unsigned(block.count.wrapping_mul(part.size)));
            block.count <= part.dense_limit && before.is_none_or(|end| end == start)
        })
    }

    #[inline(always)]
    fn repeat(&mut self, Repeat { count, stride }: Repeat, has_data: bool) -> Option<()> {
        if has_data {
            self.is_one_run &= stride == self.data.lower_and_extent()?.1;
            self.data = self.data.repeated(count, stride)?;
        }
        self.bounds = self.bounds.repeated(count, stride)?;
        Some(())
    }
}
