//! The general constructors. Block lengths are in items. Distances are in bytes, and in items for `indexed` and its kin.
//!
//! The standard defines the extent by the type map alone, so every constructor pads it, not only that of structs.

use crate::shape::{Block, fill};
use crate::summary::Bounds;
use crate::{Datatype, Result, TypeError};

impl Datatype {
    pub fn contiguous(count: usize, old: &Datatype) -> Result<Datatype> {
        Datatype::hvector(1, count, 0, old)
    }

    pub fn hvector(count: usize, block_length: usize, stride: isize, old: &Datatype) -> Result<Datatype> {
        Datatype::derived(|shape| {
            shape.push(0, block_length, old.clone());
            shape.repeat(count, stride);
            Ok(Bounds::Aligned)
        })
    }

    pub fn indexed(block_lengths: &[usize], displacements: &[isize], old: &Datatype) -> Result<Datatype> {
        list(blocks(block_lengths, displacements)?, old.extent(), old)
    }

    pub fn hindexed(block_lengths: &[usize], displacements: &[isize], old: &Datatype) -> Result<Datatype> {
        list(blocks(block_lengths, displacements)?, 1, old)
    }

    pub fn indexed_block(block_length: usize, displacements: &[isize], old: &Datatype) -> Result<Datatype> {
        list(equal_blocks(block_length, displacements), old.extent(), old)
    }

    pub fn hindexed_block(block_length: usize, displacements: &[isize], old: &Datatype) -> Result<Datatype> {
        list(equal_blocks(block_length, displacements), 1, old)
    }

    pub fn structure<'a>(
        block_lengths: &[usize],
        displacements: &[isize],
        types: impl IntoIterator<Item = &'a Datatype, IntoIter: ExactSizeIterator>,
    ) -> Result<Datatype> {
        let (blocks, types) = (blocks(block_lengths, displacements)?, types.into_iter());
        one_for_each_block(block_lengths, types.len())?;
        Datatype::derived(|shape| {
            fill(&mut shape.blocks, blocks)?;
            fill(&mut shape.types, types.cloned())?;
            Ok(Bounds::Aligned)
        })
    }

    pub fn resized(old: &Datatype, lower_bound: isize, extent: isize) -> Result<Datatype> {
        Datatype::derived(|shape| {
            shape.push(0, 1, old.clone());
            Ok(Bounds::Explicit { lower: lower_bound, extent })
        })
    }
}

/// Blocks of one type, whose offsets count in `unit` bytes.
fn list(blocks: impl ExactSizeIterator<Item = Block>, unit: isize, old: &Datatype) -> Result<Datatype> {
    Datatype::derived(|shape| {
        let mut overflows = false;
        let in_bytes = blocks.map(|block| {
            let (offset, overflowed) = block.offset.overflowing_mul(unit);
            overflows |= overflowed;
            Block { offset, ..block }
        });
        fill(&mut shape.blocks, in_bytes)?;
        shape.types.push(old.clone());
        if overflows { Err(TypeError::Overflow) } else { Ok(Bounds::Aligned) }
    })
}

fn blocks(lengths: &[usize], offsets: &[isize]) -> Result<impl ExactSizeIterator<Item = Block>> {
    one_for_each_block(lengths, offsets.len())?;
    Ok(lengths.iter().zip(offsets).map(|(&count, &offset)| Block { offset, count }))
}

fn equal_blocks(count: usize, offsets: &[isize]) -> impl ExactSizeIterator<Item = Block> {
    offsets.iter().map(move |&offset| Block { offset, count })
}

fn one_for_each_block(block_lengths: &[usize], given: usize) -> Result<()> {
    let blocks = block_lengths.len();
    if blocks == given { Ok(()) } else { Err(TypeError::BadArgument(format!("{given} values for {blocks} blocks"))) }
}
