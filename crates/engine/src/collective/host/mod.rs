//! Collectives among the ranks of one host, which meet on a [`Board`] in shared memory.

pub(super) mod blocks;
mod board;
mod calls;
pub(super) mod fan_out;
pub(super) mod rooted;
mod site;
pub(super) mod sliced;
pub(super) mod whole;

pub use board::{Board, INLINE_BYTES, Local, STAGE_BYTES, inlined};
pub use site::{Member, Place, Readers, Site};
pub(super) use site::{Rung, Tree};
