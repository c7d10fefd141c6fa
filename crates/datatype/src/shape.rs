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
pub(crate) type Few<T> = SmallVec<[T; 3]>;

#[derive(Clone, Default)]
pub(crate) struct Shape {
    pub blocks: Few<Block>,
    /// One for all the blocks, or one for each.
    pub types: Few<Datatype>,
    /// The loops around the blocks, from the innermost.
    pub repeats: Few<Repeat>,
}

impl Shape {
    /// One block.
    #[inline]
    pub fn of(offset: isize, count: usize, datatype: &Datatype) -> Shape {
        let mut shape = Shape::default();
        shape.push(offset, count, datatype.clone());
        shape
    }

    /// Adds a block with a type of its own.
    #[inline]
    pub fn push(&mut self, offset: isize, count: usize, datatype: Datatype) {
        self.blocks.push(Block { offset, count });
        self.types.push(datatype);
    }

    #[inline]
    pub fn repeat(&mut self, count: usize, stride: isize) {
        if count != 1 {
            self.repeats.push(Repeat { count, stride });
        }
    }

    #[inline]
    pub fn shift(&mut self, by: isize) -> Result<()> {
        for block in &mut self.blocks {
            block.offset = block.offset.checked_add(by).ok_or(TypeError::Overflow)?;
        }
        Ok(())
    }

    /// Each type with its blocks.
    #[inline]
    pub fn groups(&self) -> impl Iterator<Item = (&Datatype, &[Block])> {
        let each = if self.types.len() == 1 { self.blocks.len().max(1) } else { 1 };
        self.types.iter().zip(self.blocks.chunks(each))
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

/// Collects a list whose length the program chose.
#[inline]
pub(crate) fn try_collect<T>(items: impl ExactSizeIterator<Item = T>) -> Result<Few<T>> {
    if items.len() <= Few::<T>::new().inline_size() {
        return Ok(items.collect());
    }
    let mut list = Vec::new();
    list.try_reserve_exact(items.len()).map_err(|_| TypeError::OutOfMemory)?;
    list.extend(items);
    Ok(list.into())
}
