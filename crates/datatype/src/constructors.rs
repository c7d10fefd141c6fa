//! The general constructors. Displacements and strides are in bytes, block lengths in items.
//!
//! The standard defines the extent by the type map alone, so every constructor pads it, not only that of structs.

use crate::datatype::Member;
use crate::summary::Bounds;
use crate::{Datatype, Result, TypeError};

impl Datatype {
    pub fn contiguous(count: usize, old: &Datatype) -> Result<Datatype> {
        Datatype::derived(vec![Member::block(0, count, old)], Bounds::Aligned)
    }

    pub fn hvector(count: usize, block_length: usize, stride: isize, old: &Datatype) -> Result<Datatype> {
        let datatype = if block_length == 1 || count == 0 { old.clone() } else { Self::contiguous(block_length, old)? };
        Datatype::derived(vec![Member { offset: 0, count, stride, datatype }], Bounds::Aligned)
    }

    pub fn hindexed(block_lengths: &[usize], displacements: &[isize], old: &Datatype) -> Result<Datatype> {
        one_for_each_block(block_lengths, displacements)?;
        let blocks = block_lengths.iter().zip(displacements);
        from_members(blocks.map(|(&count, &offset)| Member::block(offset, count, old)))
    }

    pub fn hindexed_block(block_length: usize, displacements: &[isize], old: &Datatype) -> Result<Datatype> {
        from_members(displacements.iter().map(|&offset| Member::block(offset, block_length, old)))
    }

    pub fn structure(block_lengths: &[usize], displacements: &[isize], types: &[Datatype]) -> Result<Datatype> {
        one_for_each_block(block_lengths, displacements)?;
        one_for_each_block(block_lengths, types)?;
        let blocks = block_lengths.iter().zip(displacements).zip(types);
        from_members(blocks.map(|((&count, &offset), old)| Member::block(offset, count, old)))
    }

    pub fn resized(old: &Datatype, lower_bound: isize, extent: isize) -> Result<Datatype> {
        Datatype::derived(vec![Member::block(0, 1, old)], Bounds::Explicit { lower: lower_bound, extent })
    }
}

fn from_members(blocks: impl ExactSizeIterator<Item = Member>) -> Result<Datatype> {
    let mut members = Vec::new();
    members.try_reserve_exact(blocks.len()).map_err(|_| TypeError::OutOfMemory)?;
    members.extend(blocks);
    Datatype::derived(members, Bounds::Aligned)
}

fn one_for_each_block<T>(block_lengths: &[usize], values: &[T]) -> Result<()> {
    let (blocks, given) = (block_lengths.len(), values.len());
    if blocks == given { Ok(()) } else { Err(TypeError::BadArgument(format!("{given} values for {blocks} blocks"))) }
}
