//! What an algorithm needs from the layers that move its messages.

use ferry_datatype::{Buffer, Reduction};

use crate::Fault;

/// The members of one collective call. Its messages match no other call's, and arrive in order between each pair.
///
/// A member that meets any fault but a truncation leaves the call at once, rather than pass on data that it never
/// got. So once any member has failed, every transfer of the team must end, whichever peer it names.
pub trait Team: Sync {
    /// Already under way when it is returned; dropping it unfinished abandons it safely. It advances without being
    /// polled, and keeps its buffers alive.
    type Transfer: Future<Output = Result<(), Fault>> + Send + Unpin;

    fn rank(&self) -> usize;

    fn size(&self) -> usize;

    /// More ranks than cores: every dependent step costs a context switch, so flat one-step algorithms win.
    /// Same on all members.
    fn crowded(&self) -> bool;

    /// Whether a message may be shorter than its receive's buffer. Same on all members.
    fn allows_short(&self) -> bool {
        true
    }

    /// May not finish until the receive is posted. Only the neighbourhood exchange sends to its own rank.
    fn send(&self, to: usize, data: &Buffer) -> Self::Transfer;

    fn receive(&self, from: usize, into: &Buffer) -> Self::Transfer;

    /// out = incoming op own (or own op incoming), straight out of the transport with no scratch copy. Only where
    /// `reduction.item_size()` is `Some` and the buffers are dense; `out` may be `own`.
    fn receive_combined(
        &self,
        from: usize,
        reduction: &Reduction,
        incoming_is_left: bool,
        own: &Buffer,
        out: &Buffer,
    ) -> Self::Transfer;
}
