//! The collective algorithms, each written once as an `async fn` over a [`Team`].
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
pub mod inter;
mod levels;
mod neighbor;
mod partial;
mod reduce;
mod reduce_scatter;
mod relay;
mod scan;
mod scatter;
mod team;
#[cfg(test)]
mod tests;
mod transfers;
mod tree;
mod tuning;

pub use agreement::{Ballot, agree};
pub use allgather::{allgather, allgatherv};
pub use allreduce::allreduce;
pub use alltoall::{alltoall, alltoallv};
pub use barrier::barrier;
pub use bcast::bcast;
pub use gather::{gather, gatherv};
pub use levels::Hosts;
pub use neighbor::{neighbor_exchange, order_cartesian_receives};
pub use reduce::reduce;
pub use reduce_scatter::{reduce_scatter, reduce_scatter_block};
pub use scan::{exscan, scan};
pub use scatter::{scatter, scatterv};
pub use team::{Step, Team};
pub use tuning::{FOLDED_BYTES, FOLDED_CROWDED_RANKS, FOLDED_RANKS};
