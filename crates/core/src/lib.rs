//! What MPI means. It knows no ABI: no C types, handle values or constants.
#![deny(unsafe_code, clippy::mem_forget)]

pub mod attribute;
pub mod collective;
pub mod comm;
pub mod construct;
pub mod context;
pub mod dynamic;
pub mod error;
pub mod failure;
pub mod file;
pub mod group;
pub mod info;
pub mod launcher;
pub mod library;
pub mod memory_kinds;
pub mod name;
pub mod object;
pub mod op;
pub mod p2p;
pub mod process;
pub mod progress;
pub mod request;
pub mod runtime;
pub mod send_buffer;
pub mod session;
pub mod status;
pub mod sync;
pub mod tools;
pub mod topology;
pub mod types;
pub mod window;

#[cfg(test)]
mod tests;
