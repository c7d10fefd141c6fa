//! Moves frames between processes.

mod route;
mod shm;
mod sync;

pub use route::Transport;
pub use shm::{Board, Doorbell, MAX_RANKS, NOTICE_BYTES, Seating, SharedMemory};
