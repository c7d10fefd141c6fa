//! The buffers of collective calls, which hold a block for each of several ranks.

use ferry_core::error;
use ferry_core::error::Result;
use ferry_core::types::Type;
use ferry_datatype::Buffer;

use super::{Address, Array, Count, Late};
use crate::abi::c;
use crate::handle::Ref;

/// An address and its datatype, which is checked only once a buffer is asked for.
pub struct Items(pub Address, pub Late<Ref<Type>>);

impl Items {
    #[inline(always)]
    pub fn is_in_place(&self) -> bool {
        self.0.is(c::IN_PLACE)
    }

    /// `blocks` blocks of `count` items, side by side.
    #[inline(always)]
    pub fn even(&self, count: Late<Count>, blocks: usize) -> Result<Buffer> {
        let datatype = self.1.get()?;
        self.0.holding(count.get()?.times(blocks)?, &datatype)
    }

    #[inline(always)]
    pub fn one(&self, count: Late<Count>) -> Result<Buffer> {
        self.even(count, 1)
    }

    /// Blocks of `count` items, which start `stride` items apart.
    pub fn strided(&self, count: Count, stride: usize, blocks: usize) -> Result<Vec<Buffer>> {
        let datatype = self.1.get()?;
        self.0.lend(Count(stride).times(blocks)?, &datatype)?;
        let offset = |block: usize| ((block * stride) as isize).wrapping_mul(datatype.map().extent());
        each(
            blocks,
            #[inline(always)]
            |block| self.0.holding_at(offset(block), count, &datatype),
        )
    }

    /// Blocks at displacements that count in extents.
    pub fn listed(&self, counts: Array<Count>, displacements: Array<isize>, blocks: usize) -> Result<Vec<Buffer>> {
        let datatype = self.1.get()?;
        let block = |index| {
            let displacement = displacements.get(index)?;
            let offset = displacement.checked_mul(datatype.map().extent());
            let offset = offset
                .ok_or_else(|| error!(Arg, "displacement {index} is {displacement}, which fits in no address"))?;
            self.0.holding_at(offset, counts.get(index)?, &datatype)
        };
        each(blocks, block)
    }
}

/// The blocks of a w form, at displacements in bytes. The datatype of an empty block does not matter.
pub fn typed_blocks(
    address: Address,
    counts: Array<Count>,
    displacements: Array<isize>,
    datatypes: Array<Ref<Type>>,
    blocks: usize,
) -> Result<Vec<Buffer>> {
    let block = |index| match counts.get(index)? {
        Count(0) => Ok(Buffer::default()),
        count => address.holding_at(displacements.get(index)?, count, datatypes.get(index)?.as_ref()),
    };
    each(blocks, block)
}

/// Collecting the results would grow the vector step by step.
#[inline(always)]
fn each(blocks: usize, block: impl Fn(usize) -> Result<Buffer>) -> Result<Vec<Buffer>> {
    let mut all = Vec::with_capacity(blocks);
    for index in 0..blocks {
        all.push(block(index)?);
    }
    Ok(all)
}

impl Count {
    #[inline(always)]
    pub fn times(self, blocks: usize) -> Result<Count> {
        let total = self.0.checked_mul(blocks).map(Count);
        total.ok_or_else(|| error!(Count, "count is {}: {blocks} such blocks fit in no memory", self.0))
    }
}
