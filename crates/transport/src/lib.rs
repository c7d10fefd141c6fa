//! Moves frames between processes.

pub mod adapter;
mod burst;
mod parting;
mod respite;
mod route;
mod shm;
pub mod stream;
mod sync;

pub use route::Transport;
pub use shm::{
    Announcements, Board, Boards, CrossMemory, Doorbell, FILE_RANGE, Foreign, Heap, Hold, Host, HostMemory,
    MAX_CHANNELS, MAX_RANKS, SharedMemory, Wait,
};
