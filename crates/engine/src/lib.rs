//! Matching, protocols and collective algorithms. No I/O, no clock, no globals.
#![forbid(unsafe_code)]

pub mod collective;
mod fault;
mod matching;
mod protocol;
mod wire;

pub use fault::Fault;
pub use matching::Envelope;
pub use protocol::{
    Auditor, Combine, Direct, Ending, Engine, Finding, Limits, MAX_SIZE, MessageId, Notice, Obstacle, OperationId,
    Outcome, Outstanding, Passage, Statistics, Watch,
};
pub use wire::{GRAIN, Header, Peer, Sink, Wire};
