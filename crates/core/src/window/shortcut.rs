//! The commonest calls in few instructions: one predefined type, and memory that this process maps.
//!
//! Each gives `None`, with no data moved, for anything else, be it a mistake. `access.rs` then takes the call.

use ferry_datatype::{Buffer, BuiltinOp};

use super::{Path, Window};
use crate::status::Rank;

impl Window {
    #[inline(always)]
    pub fn try_put(&self, origin: &Buffer, rank: Rank, displacement: isize) -> Option<()> {
        let (_, memory, start) = self.mapped(rank, displacement, origin.len())?;
        origin.pack_into(0, memory, start, origin.len());
        Some(())
    }

    #[inline(always)]
    pub fn try_get(&self, origin: &Buffer, rank: Rank, displacement: isize) -> Option<()> {
        let (_, memory, start) = self.mapped(rank, displacement, origin.len())?;
        origin.unpack_from(0, memory, start, origin.len());
        Some(())
    }

    /// Adds to or swaps an integer of `N` bytes, at most 8.
    #[inline(always)]
    pub fn try_fetch_and_op<const N: usize>(
        &self,
        op: BuiltinOp,
        origin: &Buffer,
        result: &Buffer,
        rank: Rank,
        displacement: isize,
    ) -> Option<()> {
        let (Path::Direct(control), BuiltinOp::Sum | BuiltinOp::Replace) = (&self.path, op) else { return None };
        let (rank, memory, start) = self.mapped(rank, displacement, N)?;
        let (operand, latch) = (integer::<N>(origin, 0), control.try_latch(rank)?);
        let old = integer::<N>(memory, start);
        let new = if op == BuiltinOp::Sum { old.wrapping_add(operand) } else { operand };
        memory.unpack(start, &new.to_le_bytes()[..N]);
        drop(latch);
        result.unpack(0, &old.to_le_bytes()[..N]);
        Some(())
    }

    /// The member, its memory, and where `len` bytes that may be accessed now start in it.
    #[inline(always)]
    fn mapped(&self, rank: Rank, displacement: isize, len: usize) -> Option<(usize, &Buffer, usize)> {
        let rank = rank.below(self.members.len())?;
        let member = &self.members[rank];
        let memory = member.memory.as_ref().filter(|memory| memory.is_one_run())?;
        let start = usize::try_from(displacement).ok()?.checked_mul(member.unit)?;
        let is_inside = start <= memory.len() && len <= memory.len() - start;
        (is_inside && self.admits_access(rank)).then_some((rank, memory, start))
    }
}

#[inline(always)]
fn integer<const N: usize>(buffer: &Buffer, at: usize) -> u64 {
    const { assert!(cfg!(target_endian = "little")) };
    let mut bytes = [0; 8];
    buffer.pack(at, &mut bytes[..N]);
    u64::from_le_bytes(bytes)
}
