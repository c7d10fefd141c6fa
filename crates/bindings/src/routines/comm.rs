//! Communicators.

use super::prelude::*;

#[inline(always)]
pub fn comm_size(comm: Ref<Comm>, size: Out<usize>) -> Result<()> {
    size.write(comm.size())
}

#[inline(always)]
pub fn comm_rank(comm: Ref<Comm>, rank: Out<usize>) -> Result<()> {
    rank.write(comm.rank())
}
