//! The commonest calls in few instructions: one predefined type, and memory that this process maps.
//!
//! Each gives `None`, with no data moved, for anything else, mistakes included. `access.rs` then takes the call.

use ferry_datatype::{BuiltinOp, Bytes};

use super::{Path, Window};
use crate::status::Rank;

impl Window {
    #[inline(always)]
    pub fn try_put(&self, origin: Bytes<'_>, rank: Rank, displacement: isize) -> Option<()> {
        self.mapped(rank.below(self.members.len())?, displacement, origin.size())?.copy_from(origin);
        Some(())
    }

    #[inline(always)]
    pub fn try_get(&self, origin: Bytes<'_>, rank: Rank, displacement: isize) -> Option<()> {
        origin.copy_from(self.mapped(rank.below(self.members.len())?, displacement, origin.size())?);
        Some(())
    }

    /// Adds to or swaps an integer of at most 8 bytes.
    #[inline(always)]
    pub fn try_fetch_and_op(
        &self,
        op: BuiltinOp,
        origin: Bytes<'_>,
        result: Bytes<'_>,
        rank: Rank,
        displacement: isize,
    ) -> Option<()> {
        const { assert!(cfg!(target_endian = "little")) };
        let (Path::Direct(control), BuiltinOp::Sum | BuiltinOp::Replace) = (&self.path, op) else { return None };
        let rank = rank.below(self.members.len())?;
        let target = self.mapped(rank, displacement, origin.size())?;
        let (operand, _latch) = (origin.load(), control.try_latch(rank)?);
        let old = target.load();
        target.store(if op == BuiltinOp::Sum { old.wrapping_add(operand) } else { operand });
        result.store(old);
        Some(())
    }

    /// Bytes of a member's memory, if they may be accessed now.
    #[inline(always)]
    fn mapped(&self, rank: usize, displacement: isize, len: usize) -> Option<Bytes<'_>> {
        let member = &self.members[rank];
        let start = usize::try_from(displacement).ok()?.checked_mul(member.unit)?;
        let bytes = member.memory.as_ref()?.bytes(start, len)?;
        self.admits_access(rank).then_some(bytes)
    }
}
