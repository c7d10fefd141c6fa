//! Why a transfer did not end well.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    Truncated { sent: usize, room: usize },
    OutOfMemory,
    PeerFailed,
    Revoked,
}
