//! What a constructor says of a type map: blocks of other types, repeated in nested loops.

use smallvec::SmallVec;

use crate::{Datatype, Result, TypeError};

/// `count` items, the first at `offset` and each an extent after the last.
#[derive(Clone, Copy)]
pub(crate) struct Block {
    pub offset: isize,
    pub count: usize,
}

/// `count` copies, `stride` bytes apart.
#[derive(Clone, Copy)]
pub(crate) struct Repeat {
    pub count: usize,
    pub stride: isize,
}

/// A vector, a subarray of three dimensions and a small struct allocate nothing.
type Few<T> = SmallVec<[T; 3]>;

#[derive(Clone, Default)]
pub(crate) struct Shape {
    pub blocks: Few<Block>,
    /// One for all the blocks, or one for each.
    pub types: Few<Datatype>,
    /// The loops around the blocks, from the innermost.
    pub repeats: Few<Repeat>,
}

impl Shape {
    /// Adds a block with a type of its own.
    #[inline(always)]
    pub fn push(&mut self, offset: isize, count: usize, datatype: Datatype) {
        self.blocks.push(Block { offset, count });
        self.types.push(datatype);
    }

    #[inline(always)]
    pub fn repeat(&mut self, count: usize, stride: isize) {
        if count != 1 {
            self.repeats.push(Repeat { count, stride });
        }
    }

    #[inline(always)]
    pub fn shift(&mut self, by: isize) -> Result<()> {
        for block in &mut self.blocks {
            block.offset = block.offset.checked_add(by).ok_or(TypeError::Overflow)?;
        }
        Ok(())
    }

    /// Each type with its blocks.
    #[inline(always)]
    pub fn groups(&self) -> impl Iterator<Item = (&Datatype, &[Block])> {
        let (blocks, each) = (&self.blocks[..], if self.types.len() == 1 { self.blocks.len() } else { 1 });
        self.types.iter().enumerate().map(move |(index, datatype)| (datatype, &blocks[index..][..each]))
    }

    /// A block and its type. One that holds no data has a count of 0.
    pub fn member(&self, index: usize) -> Option<(Block, &Datatype)> {
        let (block, datatype) = (self.blocks.get(index)?, &self.types[index.min(self.types.len() - 1)]);
        Some((Block { count: if datatype.size() == 0 { 0 } else { block.count }, ..*block }, datatype))
    }

    pub fn members(&self) -> impl Iterator<Item = (Block, &Datatype)> {
        (0..).map_while(|index| self.member(index))
    }

    /// How often the loops repeat the blocks. It saturates.
    #[inline]
    pub fn copies(&self) -> usize {
        self.repeats.iter().fold(1, |copies, repeat| copies.saturating_mul(repeat.count))
    }

    /// The same arrangement with other distances and types.
    pub fn converted(
        &self,
        distance: impl Fn(isize) -> Result<isize>,
        datatype: impl Fn(&Datatype) -> Result<Datatype>,
    ) -> Result<Shape> {
        let mut shape = self.clone();
        let offsets = shape.blocks.iter_mut().map(|block| &mut block.offset);
        for bytes in offsets.chain(shape.repeats.iter_mut().map(|repeat| &mut repeat.stride)) {
            *bytes = distance(*bytes)?;
        }
        shape.types = self.types.iter().map(datatype).collect::<Result<_>>()?;
        Ok(shape)
    }
}

/// Fills an empty list, whose length the program chose.
#[inline(always)]
pub(crate) fn fill<T>(list: &mut Few<T>, items: impl ExactSizeIterator<Item = T>) -> Result<()> {
    if items.len() <= list.capacity() {
        items.for_each(|item| list.push(item));
    } else {
        let mut long = Vec::new();
        long.try_reserve_exact(items.len()).map_err(|_| TypeError::OutOfMemory)?;
        long.extend(items);
        *list = long.into();
    }
    Ok(())
}
