//! Matching, protocols and collective algorithms. No I/O, no clock, no globals.
#![cfg_attr(not(test), forbid(unsafe_code))]

pub mod collective;
mod fault;
mod matching;
mod protocol;
mod wire;

pub use fault::Fault;
pub use matching::Envelope;
pub use protocol::{
    Arrival, Combine, Ending, Engine, Entry, Finding, Handler, Limits, MAX_SIZE, Manner, MessageId, Notice, Observer,
    Obstacle, OperationId, Outcome, Outlet, Outstanding, Passage, Statistics, UNTYPED, Watch, checksum, type_signature,
};
pub use wire::{Fetch, GRAIN, Header, Peer, Sink, Waiting, Wire};
