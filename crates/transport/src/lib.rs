//! Moves frames between processes.

mod shm;
mod sync;

pub use shm::{Doorbell, MAX_RANKS, SharedMemory};
