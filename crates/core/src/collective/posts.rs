//! A board as the engine's algorithms see it during one call.

use std::ops::Range;
use std::sync::OnceLock;
use std::task::{Context, Poll};

use ferry_datatype::{Source, Target};
use ferry_engine::collective::{Member, Placement, Readers};
use ferry_engine::{Fault, Peer};
use ferry_transport::{Board, Hold};

use super::{Call, CallType, Signature};
use crate::comm::Comm;
use crate::context::Lane;
use crate::error;
use crate::error::Error;
use crate::progress::Awaited;

/// Looks at one flag between polls for messages.
const LOOKS: u32 = 300;
/// A label has the signature above the length.
const LENGTH_BITS: u32 = 44;

pub struct Posts<'a> {
    comm: &'a Comm,
    board: &'a Board,
    call: Call,
    signature: Signature,
    /// Zero in a task, which is woken and does not spin.
    looks: u32,
    /// The member whose call differs, and its label if it posted one.
    mismatch: OnceLock<(u32, Option<u64>)>,
}

impl<'a> Posts<'a> {
    #[inline(always)]
    pub(super) fn in_task(comm: &'a Comm, board: &'a Board, call: Call, signature: Signature) -> Self {
        Self { comm, board, call, signature, looks: 0, mismatch: OnceLock::new() }
    }

    #[inline(always)]
    pub(super) fn blocking(comm: &'a Comm, board: &'a Board, call: Call, signature: Signature) -> Self {
        Self {
            looks: if comm.runtime.progress.is_crowded() { 1 } else { LOOKS },
            ..Self::in_task(comm, board, call, signature)
        }
    }

    #[inline(always)]
    pub(super) fn placement(&self) -> &'a Placement {
        self.board.placement()
    }

    /// Tries a step for as long as this call may spin.
    #[inline(always)]
    fn attempt<T>(&self, context: &Context<'_>, step: impl Fn(bool) -> Result<T, Hold>) -> Poll<Result<T, Fault>> {
        let progress = self.comm.runtime.progress;
        loop {
            let wait = match step(progress.doorbell.has_sleepers()) {
                Ok(value) => return Poll::Ready(Ok(value)),
                Err(Hold::Wait(wait)) => wait,
                Err(Hold::NoMemory) => return Poll::Ready(Err(Fault::OutOfMemory)),
                Err(Hold::Mismatch { member, label }) => {
                    self.mismatch.get_or_init(|| (member as u32, label));
                    self.board.end();
                    return Poll::Ready(Err(Fault::Mismatch));
                }
            };
            let member = Peer(progress.locals[wait.slot] as u32);
            let awaited = Awaited::Step { context: self.comm.context(), member, tag: self.call.tag() };
            if self.looks == 0 {
                self.comm.endpoint().wake_on(wait, awaited, context.waker());
            } else if (1..self.looks).any(|_| wait.is_over()) || progress.prepare_to_sleep_on(&wait) {
                continue;
            } else {
                progress.observer.awaits(&|| awaited);
            }
            // A failure that is news after this look wakes the task.
            let Some(obstacle) = self.comm.bar_on(Lane::Collective) else { return Poll::Pending };
            progress.interrupt_flag_waits();
            return Poll::Ready(Err(obstacle.into()));
        }
    }

    #[inline(never)]
    fn await_room(
        &self,
        context: &Context<'_>,
        step: usize,
        readers: Readers,
        len: usize,
    ) -> Poll<Result<Target<'a>, Fault>> {
        self.attempt(context, |_| self.board.room(step, readers, len))
    }

    #[inline(never)]
    fn await_posts(&self, context: &Context<'_>, step: usize, writers: &[Member]) -> Poll<Result<(), Fault>> {
        self.attempt(context, |is_late| self.board.await_posts(step, writers, is_late))
    }

    #[cold]
    #[inline(never)]
    pub(super) fn explain(&self, fault: Fault) -> Error {
        let Some(&(member, theirs)) = self.mismatch.get() else { return fault.into() };
        let split =
            |label: u64| (Signature::from_bits((label >> LENGTH_BITS) as u32), (label % (1 << LENGTH_BITS)) as usize);
        let describe = |(signature, len): (Signature, usize)| format!("{} ({len} bytes)", signature.describe());
        let (own, rank) = (split(self.board.label()), self.placement().rank_of(self.comm.rank(), member as usize));
        match theirs.map(split) {
            Some((signature, sent)) if signature == own.0 && signature.is(CallType::Bcast) => {
                Fault::Truncated { sent, room: own.1 }.into()
            }
            Some(theirs) => {
                error!(NotSame, "this rank called {}, but rank {rank} called {}", describe(own), describe(theirs))
            }
            None => {
                error!(NotSame, "this rank called {}, but rank {rank} has ended a call that differs", describe(own))
            }
        }
    }
}

impl ferry_engine::collective::Board for Posts<'_> {
    #[inline(always)]
    fn begin(&self, len: usize) {
        self.board.begin(u64::from(self.signature.bits()) << LENGTH_BITS | (len as u64 % (1 << LENGTH_BITS)));
    }

    #[inline(always)]
    fn poll_room(
        &self,
        context: &Context<'_>,
        step: usize,
        readers: Readers,
        len: usize,
    ) -> Poll<Result<Target<'_>, Fault>> {
        match self.board.room_at_once(step, readers, len) {
            Some(room) => Poll::Ready(Ok(room)),
            None => self.await_room(context, step, readers, len),
        }
    }

    #[inline(always)]
    fn publish(&self, step: usize) {
        self.board.publish(step);
    }

    #[inline(always)]
    fn poll_posts(&self, context: &Context<'_>, step: usize, writers: &[Member]) -> Poll<Result<(), Fault>> {
        match self.board.has_posts(step, writers, self.looks.max(1)) {
            true => Poll::Ready(Ok(())),
            false => self.await_posts(context, step, writers),
        }
    }

    #[inline(always)]
    fn read_part(&self, step: usize, writer: usize, len: usize, part: Range<usize>) -> Source<'_> {
        self.board.read(step, writer, len).items(part)
    }

    #[inline(always)]
    fn leave(&self, step: usize) {
        self.board.leave(step);
    }

    #[inline(always)]
    fn note_all_reached(&self, step: usize) {
        self.board.note_all_reached(step);
    }

    #[inline(always)]
    fn end(&self) {
        self.board.end();
    }
}
