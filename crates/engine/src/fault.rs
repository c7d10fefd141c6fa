//! Why a transfer did not end well.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// In a collective call, also a message that is too short.
    Truncated {
        sent: usize,
        room: usize,
    },
    /// Another member of a host made a different collective call. The board knows which.
    Mismatch,
    OutOfMemory,
    PeerFailed,
    Revoked,
}
