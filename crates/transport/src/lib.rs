//! Moves frames between processes.

mod route;
mod shm;
mod sync;

pub use route::Transport;
pub use shm::{Doorbell, MAX_RANKS, SharedMemory};
