//! Moves frames between processes.

pub mod adapter;
mod burst;
mod parting;
mod route;
mod shm;
pub mod stream;
mod sync;

pub use route::Transport;
pub use shm::{
    Announcements, Board, BoardSlots, CrossMemory, Doorbell, FILE_RANGE, Foreign, Heap, Host, MAX_CHANNELS, MAX_RANKS,
    NOTICE_BYTES, SHORTEST_UNCACHED, STAGE_BYTES, SharedMemory,
};
