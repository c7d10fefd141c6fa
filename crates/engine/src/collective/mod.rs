//! The collective algorithms, each written once as an `async fn` over a [`Team`] for messages, or a [`Board`] for
//! shared memory. [`Placement::plan`] chooses among them, and [`Placed`] runs the choice.
//!
//! The caller has checked the arguments: roots and neighbours are ranks of the team, a list has one entry per rank,
//! and a buffer of equal blocks holds all of them. `None` for a buffer means in place. A buffer that means nothing
//! on this rank is never touched, and may be empty.

mod agreement;
mod allgather;
mod allreduce;
mod alltoall;
mod barrier;
mod bcast;
mod blocks;
mod gather;
mod halving;
mod host;
mod hosts;
pub mod inter;
mod neighbor;
mod partial;
mod placed;
mod placement;
mod reduce;
mod reduce_scatter;
mod relay;
mod scan;
mod scatter;
mod selector;
mod slots;
mod subteam;
mod team;
#[cfg(test)]
mod tests;
mod transfers;
mod tree;
mod tuning;
mod within;

pub use agreement::{Ballot, agree};
pub use allgather::{allgather, allgatherv};
pub use allreduce::allreduce;
pub use alltoall::{alltoall, alltoallv};
pub use barrier::barrier;
pub use bcast::bcast;
pub use host::{Board, INLINE_BYTES, Local, Member, Place, Readers, STAGE_BYTES, Site, inlined};
pub use neighbor::{Neighbors, neighbor_exchange};
pub use placed::Placed;
pub use placement::{Hosts, Placement};
use reduce::reduce;
use scan::{exscan, scan};
pub use selector::{Pattern, Plan, Way};
pub use team::{Step, Team};
