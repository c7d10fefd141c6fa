//! A board as the engine's algorithms see it during one call.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicU64};
use std::task::{Context, Poll, Waker};

use ferry_datatype::{Source, Target};
use ferry_engine::collective::{Local, Member, Readers};
use ferry_engine::{Fault, Peer};
use ferry_transport::{Board, Hold, Wait};

use super::{Call, CallType, Signature};
use crate::comm::Comm;
use crate::context::Lane;
use crate::error;
use crate::error::Error;
use crate::progress::Awaited;

/// Looks at one flag before a wait begins. They take about as long as suspending a task and waking it would.
const LOOKS: u32 = 1500;
const LOOKS_BETWEEN_POLLS: u32 = 300;
/// A label has the signature above the length.
const LENGTH_BITS: u32 = 44;
const NO_LABEL: u64 = u64::MAX;

/// In a blocking call it waits by itself, and no poll is ever pending. `BLOCKS` tells the compiler so.
pub struct Posts<'a, const BLOCKS: bool = false> {
    comm: &'a Comm,
    board: &'a Board,
    call: Call,
    signature: Signature,
    is_blocking: bool,
    /// Zero where spinning would keep another rank from running.
    looks: u32,
    /// The member whose call differs, counted from one, and its label if it posted one.
    mismatch: (AtomicU32, AtomicU64),
}

impl<'a, const BLOCKS: bool> Posts<'a, BLOCKS> {
    #[inline(always)]
    pub(super) fn in_task(comm: &'a Comm, board: &'a Board, call: Call, signature: Signature) -> Self {
        let looks = if comm.runtime.progress.is_crowded() { 0 } else { LOOKS };
        Self { comm, board, call, signature, is_blocking: false, looks, mismatch: Default::default() }
    }

    #[inline(always)]
    pub(super) fn blocking(comm: &'a Comm, board: &'a Board, call: Call, signature: Signature) -> Self {
        Self { is_blocking: true, ..Self::in_task(comm, board, call, signature) }
    }

    #[inline(always)]
    pub(super) fn local(&self) -> Local<'_, Self> {
        Local { site: &self.board.placement().site, board: self }
    }

    /// `step` learns whether this rank is about to sleep.
    #[inline(always)]
    fn take<T>(&self, waker: &Waker, step: impl Fn(bool) -> Result<T, Hold>) -> Poll<Result<T, Fault>> {
        let progress = self.comm.runtime.progress;
        loop {
            match step(progress.doorbell.has_sleepers()) {
                Ok(value) => return Poll::Ready(Ok(value)),
                Err(Hold::Wait(wait)) if self.is_blocking => self.wait_out(wait)?,
                Err(Hold::Wait(wait)) => return self.suspend(wait, waker).map(Err),
                Err(Hold::NoMemory) => return Poll::Ready(Err(Fault::OutOfMemory)),
                Err(Hold::Mismatch { member, label }) => {
                    self.mismatch.0.store(member as u32 + 1, Relaxed);
                    self.mismatch.1.store(label.unwrap_or(NO_LABEL), Relaxed);
                    self.board.end();
                    return Poll::Ready(Err(Fault::Mismatch));
                }
            }
        }
    }

    fn awaited(&self, wait: &Wait) -> Awaited {
        let member = Peer(self.comm.runtime.progress.locals[wait.slot] as u32);
        Awaited::Step { context: self.comm.context(), member, tag: self.call.tag() }
    }

    #[inline(never)]
    fn wait_out(&self, wait: Wait) -> Result<(), Fault> {
        let progress = self.comm.runtime.progress;
        self.comm.endpoint().wait_until(|| {
            if (0..=self.looks.min(LOOKS_BETWEEN_POLLS)).any(|_| wait.is_over()) || progress.prepare_to_sleep_on(&wait)
            {
                return Some(Ok(()));
            }
            progress.observer.awaits(&|| self.awaited(&wait));
            self.comm.bar_on(Lane::Collective).map(|obstacle| Err(obstacle.into()))
        })
    }

    fn suspend(&self, wait: Wait, waker: &Waker) -> Poll<Fault> {
        // A call's first poll comes before it has a task.
        if waker.will_wake(Waker::noop()) {
            return Poll::Pending;
        }
        self.comm.endpoint().wake_on(wait, self.awaited(&wait), waker);
        // A failure that is news after this look wakes the task.
        let Some(obstacle) = self.comm.bar_on(Lane::Collective) else { return Poll::Pending };
        self.comm.runtime.progress.interrupt_flag_waits();
        Poll::Ready(obstacle.into())
    }

    #[inline(never)]
    fn await_room(&self, waker: &Waker, step: usize, readers: Readers, len: usize) -> Poll<Result<Target<'a>, Fault>> {
        self.take(waker, |_| self.board.room(step, readers, len))
    }

    #[inline(never)]
    fn await_posts(&self, waker: &Waker, step: usize, writers: &[Member]) -> Poll<Result<(), Fault>> {
        self.take(waker, |is_late| self.board.await_posts(step, writers, is_late))
    }

    #[inline(always)]
    fn settled<T>(polled: Poll<T>) -> Poll<T> {
        assert!(!BLOCKS || polled.is_ready());
        polled
    }

    #[cold]
    #[inline(never)]
    pub(super) fn explain(&self, fault: Fault) -> Error {
        let Some(member) = self.mismatch.0.load(Relaxed).checked_sub(1) else { return fault.into() };
        let theirs = Some(self.mismatch.1.load(Relaxed)).filter(|&label| label != NO_LABEL);
        let split =
            |label: u64| (Signature::from_bits((label >> LENGTH_BITS) as u32), (label % (1 << LENGTH_BITS)) as usize);
        let describe = |(signature, len): (Signature, usize)| format!("{} ({len} bytes)", signature.describe());
        let (own, rank) =
            (split(self.board.label()), self.board.placement().rank_of(self.comm.rank(), member as usize));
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

impl<const BLOCKS: bool> ferry_engine::collective::Board for Posts<'_, BLOCKS> {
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
            None => Self::settled(self.await_room(context.waker(), step, readers, len)),
        }
    }

    fn have_arrived(&self, readers: Readers) -> bool {
        self.board.have_arrived(readers)
    }

    #[inline(always)]
    fn publish(&self, step: usize) {
        self.board.publish(step);
    }

    #[inline(always)]
    fn poll_posts(&self, context: &Context<'_>, step: usize, writers: &[Member]) -> Poll<Result<(), Fault>> {
        match self.board.has_posts(step, writers, self.looks) {
            true => Poll::Ready(Ok(())),
            false => Self::settled(self.await_posts(context.waker(), step, writers)),
        }
    }

    #[inline(always)]
    fn len_of(&self, step: usize, writer: usize) -> usize {
        self.board.len_of(step, writer)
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
