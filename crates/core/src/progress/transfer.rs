//! One send or receive, as a future.
#![allow(unsafe_code, reason = "borrowed memory is lent to the engine here")]

use std::future::poll_fn;
use std::pin::Pin;
use std::task::{Context, Poll};

use ferry_datatype::{Borrowing, Buffer, Loan, Reduction, Side, Source, Target};
use ferry_engine::{Arrival, Combine, Entry, Envelope, Manner, OperationId, Outcome, Peer};
use ferry_os::out_of_line;

use super::{Endpoint, Local, Slot};
use crate::error::Result;
use crate::status::Completion;

/// Where a message goes.
#[derive(Clone, Copy)]
pub struct Route {
    pub endpoint: &'static Endpoint,
    pub peer: Peer,
    pub envelope: Envelope,
}

/// Under way from the moment it is made. Dropping it unfinished abandons it, and its memory is not touched again.
#[must_use]
pub struct Transfer {
    endpoint: &'static Endpoint,
    /// `None` once it has ended, as a short send has at once.
    operation: Option<OperationId>,
    /// The address of the waker that the engine holds. A blocking call's has none.
    waker: usize,
}

impl Route {
    #[inline(always)]
    pub fn send_lent(self, data: Loan<'_>, manner: Manner) -> Transfer {
        let operation = self.endpoint.lock().engine.send(self.peer, self.envelope, data, manner);
        Transfer::of(self.endpoint, operation)
    }

    /// The result comes back in a register. Copying it from memory would wait for the frame's cache line, so that the
    /// sends to several peers could not overlap.
    #[inline(always)]
    pub fn send(self, data: Source<'_>, manner: Manner) -> Borrowing<'_, Transfer> {
        let start =
            |loan| out_of_line(move || self.endpoint.lock().engine.send(self.peer, self.envelope, loan, manner));
        // SAFETY: a send only reads, and a transfer leaves its memory alone once it has ended or been dropped.
        unsafe { data.lend(|loan| Transfer::of(self.endpoint, start(loan))) }
    }

    pub fn send_owned(self, data: Buffer) -> Transfer {
        let operation = self.endpoint.lock().engine.send_owned(self.peer, self.envelope, data, Manner::Standard);
        Transfer::of(self.endpoint, operation)
    }

    /// A send that runs to its end unobserved.
    pub fn send_detached(self, data: Buffer) {
        let engine = &mut self.endpoint.lock().engine;
        if let Some(id) = engine.send_owned(self.peer, self.envelope, data, Manner::Standard) {
            engine.entry(id).detach();
        }
    }
}

impl Local {
    /// A message that is already there needs no posted receive.
    #[inline(always)]
    pub fn receive(&mut self, from: Option<Peer>, pattern: Envelope, mut into: Loan<'_>) -> OperationId {
        match self.engine.receive_at_once(from, pattern, into.target()) {
            Arrival::Delivered(outcome) => self.engine.delivered(outcome),
            Arrival::NotYet | Arrival::MustPost => self.engine.receive(pattern, into.keep(), None),
        }
    }
}

impl Endpoint {
    #[inline(always)]
    pub fn receive<'a>(
        &'static self,
        from: Option<Peer>,
        pattern: Envelope,
        into: Target<'a>,
    ) -> Borrowing<'a, Transfer> {
        let start = |loan| out_of_line(move || self.lock().receive(from, pattern, loan));
        // SAFETY: a transfer leaves its memory alone once it has ended or been dropped.
        unsafe { into.lend(|loan| Transfer::of(self, Some(start(loan)))) }
    }

    /// Gives what arrives to [`Reduction::combine`].
    pub fn receive_combined<'a>(
        &'static self,
        pattern: Envelope,
        (reduction, side): (&Reduction, Side),
        own: Option<Source<'a>>,
        out: Target<'a>,
    ) -> Borrowing<'a, Transfer> {
        // SAFETY: `own` is borrowed for as long as `out` is, and is only read. A transfer leaves both alone once it has
        // ended or been dropped.
        unsafe {
            let own = own.map(|own| Loan::from_raw(own.base().cast_mut(), own.count(), own.datatype()).keep());
            let combine = Some(Combine::new(reduction.clone(), side, own));
            out.lend(|out| Transfer::of(self, Some(self.lock().engine.receive(pattern, out.keep(), combine))))
        }
    }

    pub fn receive_owned(&'static self, pattern: Envelope, into: Buffer) -> Transfer {
        Transfer::of(self, Some(self.lock().engine.receive(pattern, into, None)))
    }
}

impl Transfer {
    #[inline(always)]
    pub(crate) fn of(endpoint: &'static Endpoint, operation: Option<OperationId>) -> Self {
        Self { endpoint, operation, waker: 0 }
    }

    #[inline(always)]
    pub(crate) fn is_under_way(&self) -> bool {
        self.operation.is_some()
    }

    /// Its outcome will tell whether that came in time.
    pub(crate) fn cancel(&self) {
        if let Some(id) = self.operation {
            self.endpoint.lock().engine.cancel(id);
        }
    }

    #[inline(always)]
    pub fn wait(mut self) -> Outcome {
        self.operation.take().map_or(Outcome::SENT, |id| wait_for(self.endpoint, id))
    }

    /// Waits for a send.
    #[inline(always)]
    pub fn finish(mut self) -> Result<()> {
        self.operation.take().map_or(Ok(()), |id| finish(self.endpoint, id))
    }

    /// For a receive that owns its buffer.
    pub async fn with_buffer(mut self) -> (Outcome, Buffer) {
        let mut buffer = Buffer::default();
        let outcome = poll_fn(|context| self.poll_with(context, |entry| buffer = entry.take_buffer())).await;
        (outcome, buffer)
    }

    #[inline(always)]
    fn poll_with(&mut self, context: &Context<'_>, at_end: impl FnOnce(&mut Entry<'_, Slot>)) -> Poll<Outcome> {
        let Some(id) = self.operation else { return Poll::Ready(Outcome::SENT) };
        let mut local = self.endpoint.lock();
        let mut entry = local.engine.give_up_if_stalled(id);
        let Some(outcome) = entry.outcome() else {
            let waker = context.waker().data().addr();
            if std::mem::replace(&mut self.waker, waker) != waker {
                entry.wake_at_end(context.waker());
            }
            return Poll::Pending;
        };
        at_end(&mut entry);
        entry.remove();
        self.operation = None;
        Poll::Ready(outcome)
    }
}

#[inline(never)]
fn wait_for(endpoint: &'static Endpoint, id: OperationId) -> Outcome {
    endpoint.await_message(
        |local: &mut Local| Some(local.engine.entry(id)),
        || {
            let mut local = endpoint.lock();
            let entry = local.engine.give_up_if_stalled(id);
            let outcome = entry.outcome()?;
            entry.remove();
            Some(outcome)
        },
    )
}

#[inline(never)]
fn finish(endpoint: &'static Endpoint, id: OperationId) -> Result<()> {
    Completion::from(wait_for(endpoint, id)).error.map_or(Ok(()), Err)
}

impl Future for Transfer {
    type Output = Outcome;

    #[inline]
    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Outcome> {
        self.poll_with(context, |_| {})
    }
}

impl Drop for Transfer {
    #[inline(always)]
    fn drop(&mut self) {
        if let Some(id) = self.operation {
            abandon(self.endpoint, id);
        }
    }
}

#[cold]
#[inline(never)]
fn abandon(endpoint: &Endpoint, id: OperationId) {
    endpoint.lock().engine.abandon(id);
}
