//! What an algorithm needs from the layers that move its messages.

use std::pin::Pin;
use std::task::{Context, Poll};

use ferry_datatype::{Borrowing, Reduction, Side, Source, Target};

use crate::{Ending, Fault, Outcome};

/// The members of one collective call. Its messages match no other call's, and arrive in order between each pair.
///
/// A member that meets any fault but a truncation leaves the call at once, rather than pass on data that it never
/// got. So once any member has failed, every transfer of the team must end, whichever peer it names.
pub trait Team: Sync {
    /// Already under way when it is returned; dropping it unfinished abandons it safely. It advances without being
    /// polled.
    type Transfer: Future<Output = Outcome> + Send + Unpin;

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
    fn send<'a>(&self, to: usize, data: Source<'a>) -> Step<'a, Self::Transfer>;

    fn receive<'a>(&self, from: usize, into: Target<'a>) -> Step<'a, Self::Transfer>;

    /// [`Reduction::combine`] straight out of the transport, with no scratch copy. Only for a predefined operation and
    /// dense buffers.
    fn receive_combined<'a>(
        &self,
        from: usize,
        reduction: &Reduction,
        side: Side,
        own: Option<Source<'a>>,
        out: Target<'a>,
    ) -> Step<'a, Self::Transfer>;
}

/// One message of a collective call.
pub struct Step<'a, T> {
    pub transfer: Borrowing<'a, T>,
    /// The bytes that it must bring.
    pub due: usize,
}

impl<T: Future<Output = Outcome> + Unpin> Future for Step<'_, T> {
    type Output = Result<(), Fault>;

    #[inline]
    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        Pin::new(&mut self.transfer).poll(context).map(|outcome| match outcome.ending {
            Ending::Failed(fault) => Err(fault),
            Ending::Delivered if outcome.len < self.due => Err(Fault::Truncated { sent: outcome.len, room: self.due }),
            Ending::Delivered | Ending::Cancelled => Ok(()),
        })
    }
}
