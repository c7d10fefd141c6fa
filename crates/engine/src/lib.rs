//! Matching, protocols and collective algorithms. No I/O, no clock, no globals.
#![forbid(unsafe_code)]

pub mod collective;
mod fault;

pub use fault::Fault;
