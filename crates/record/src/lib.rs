//! The memory in which ranks record their calls and messages, for `mpiexec --profile` and `--trace`.
//!
//! It is a memory file that mpiexec owns and reads when the job has ended, so a rank need not end well. Each rank has
//! a part of fixed size: running totals, and a ring of its latest events. All zero means that nothing has happened.
#![forbid(unsafe_code)]

mod export;
mod layout;
mod reader;
#[cfg(test)]
mod tests;
mod writer;

pub use layout::{MOST_ROUTINES, SIZE_CLASSES};
pub use reader::{Communicator, Reader, RoutineTotal, Totals, Traffic};
pub use writer::{Entered, Writer};

/// Tells a rank where to record.
pub const VARIABLE: &str = "FERRY_RECORD";

/// Nanoseconds on the clock that all processes of a host share.
pub fn now() -> u64 {
    let now = rustix::time::clock_gettime(rustix::time::ClockId::Monotonic);
    now.tv_sec as u64 * 1_000_000_000 + now.tv_nsec as u64
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Event {
    pub thread: u32,
    pub time: u64,
    pub what: Happening,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Happening {
    Call { routine: u32, end: u64 },
    Sent(Message),
    Matched(Message),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Message {
    /// The rank at the other end.
    pub peer: u32,
    /// Its place among the messages from its sender to its receiver.
    pub number: u32,
    pub bytes: u64,
    /// An even number.
    pub communicator: u64,
    pub is_collective: bool,
    pub tag: i32,
}
