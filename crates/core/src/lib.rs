//! What MPI means, in safe Rust. It knows no ABI: no C types, handle values or constants.
#![forbid(unsafe_code)]

pub mod attribute;
pub mod background;
pub mod collective;
pub mod comm;
pub mod diagnosis;
pub mod dynamic;
pub mod error;
pub mod failure;
pub mod file;
pub mod group;
pub mod info;
pub mod memory_kinds;
pub mod name;
pub mod object;
pub mod op;
pub mod p2p;
pub mod progress;
pub mod record;
pub mod request;
pub mod runtime;
pub mod session;
pub mod status;
pub mod sync;
pub mod task;
pub mod tool;
pub mod topology;
pub mod types;
pub mod window;
mod yielding;
