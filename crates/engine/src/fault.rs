//! Why a transfer did not end well.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// In a collective call, also a message that is too short.
    Truncated {
        sent: usize,
        room: usize,
    },
    OutOfMemory,
    PeerFailed,
    Revoked,
}
