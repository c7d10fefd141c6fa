//! What an algorithm needs from the memory that a host's ranks share.

use std::ops::Range;
use std::pin::Pin;
use std::task::{Context, Poll};

use ferry_datatype::{Source, Target};

use super::{Member, Readers, Site};
use crate::collective::transfers::Result;

/// So much data lies beside its flag.
pub const INLINE_BYTES: usize = 352;
/// The longest post.
pub const STAGE_BYTES: usize = 256 << 10;

/// Each member *posts* data that any number of others read in place. Calls follow each other in the same order on all
/// members. Within one, a member makes at most one post for each *step*, in rising order.
///
/// A post may have to wait for room until its readers have left the member's third post before it, but no later one.
pub trait Board: Sync {
    /// At most [`STAGE_BYTES`].
    fn longest_post(&self) -> usize {
        STAGE_BYTES
    }

    /// Members that give another `len` are a [mismatch](crate::Fault::Mismatch) for those that read them.
    fn begin(&self, len: usize);

    /// `readers` holds all that may read the post.
    fn poll_room(&self, context: &Context<'_>, step: usize, readers: Readers, len: usize) -> Poll<Result<Target<'_>>>;

    /// Until these have all used the board, a post that is not inline may wait for them.
    fn have_arrived(&self, _readers: Readers) -> bool {
        true
    }

    /// Posts what was written to the latest room.
    fn publish(&self, step: usize);

    /// Ready once all these have posted. This member's own place among them is passed over.
    fn poll_posts(&self, context: &Context<'_>, step: usize, writers: &[Member]) -> Poll<Result>;

    /// For a post that has been awaited, where only its writer knew.
    fn len_of(&self, step: usize, writer: usize) -> usize;

    /// Part of a post of `len` bytes that has been awaited, or is this member's own in a team of more than two. It lasts until
    /// the step is left.
    fn read_part(&self, step: usize, writer: usize, len: usize, part: Range<usize>) -> Source<'_>;

    #[inline(always)]
    fn read(&self, step: usize, writer: usize, len: usize) -> Source<'_> {
        self.read_part(step, writer, len, 0..len)
    }

    /// Says that this member has done with the posts up to this step.
    fn leave(&self, step: usize);

    /// A hint that all members are known to have left the steps before this one, which spares asking them.
    fn note_all_reached(&self, step: usize);

    /// Leaves all steps of the call.
    fn end(&self);
}

/// A member's part in one call.
pub struct Local<'a, B> {
    pub site: &'a Site,
    pub board: &'a B,
}

impl<B> Copy for Local<'_, B> {}

impl<B> Clone for Local<'_, B> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<'a, B: Board> Local<'a, B> {
    #[inline(always)]
    pub(super) fn room(self, step: usize, readers: Readers, len: usize) -> impl Future<Output = Result<Target<'a>>> {
        Polled(
            #[inline(always)]
            move |context: &Context<'_>| self.board.poll_room(context, step, readers, len),
        )
    }

    /// Posts `len` bytes of `data`, from packed byte `offset`.
    #[inline(always)]
    pub(super) fn post(
        self,
        step: usize,
        readers: Readers,
        data: Source<'_>,
        (offset, len): (usize, usize),
    ) -> impl Future<Output = Result> {
        Polled(
            #[inline(always)]
            move |context: &Context<'_>| {
                let room = std::task::ready!(self.board.poll_room(context, step, readers, len))?;
                data.pack_into(offset, room);
                self.board.publish(step);
                Poll::Ready(Ok(()))
            },
        )
    }

    #[inline(always)]
    pub(super) fn posts(self, step: usize, writers: Readers) -> impl Future<Output = Result> {
        Polled(
            #[inline(always)]
            move |context: &Context<'_>| self.board.poll_posts(context, step, self.site.listed(writers)),
        )
    }
}

/// Like `poll_fn`, which the compiler declines to inline. Its result would then be copied from memory, and such a copy waits
/// until an earlier post has got its cache line.
struct Polled<F>(F);

impl<T, F: Fn(&Context<'_>) -> Poll<T>> Future for Polled<F> {
    type Output = T;

    #[inline(always)]
    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<T> {
        (self.0)(context)
    }
}

/// The offset and length of each piece of `len` bytes. There is one even if there are none.
#[inline(always)]
pub(super) fn pieces(len: usize, longest: usize) -> impl Iterator<Item = (usize, usize)> {
    let piece = move |at: usize| (at, longest.min(len - at));
    std::iter::successors(Some(piece(0)), move |&(at, taken)| (at + taken < len).then(|| piece(at + taken)))
}

/// Takes an `async` block, which can only be marked for inlining as an argument. Where a board never says to wait, the
/// future then leaves no trace.
#[inline(always)]
pub fn inlined<F: Future>(future: F) -> F {
    future
}
