//! One send or receive, as a future.

use std::pin::Pin;
use std::task::{Context, Poll};

use ferry_datatype::Buffer;
use ferry_engine::{Combine, Ending, Envelope, OperationId, Outcome};

use super::Route;
use crate::error::Error;
use crate::progress::{locked, wait_until};
use crate::status::{Completion, Status};

/// Under way from the moment it is made. Dropping it unfinished abandons it, and its buffer is not touched again.
#[must_use]
pub struct Transfer {
    operation: Option<OperationId>,
    /// The address of the waker that the engine holds. A blocking call's has none.
    waker: usize,
}

const SENT: Outcome = Outcome { source: Envelope::ANY, tag: Envelope::ANY, len: 0, ending: Ending::Delivered };

impl Transfer {
    #[inline(always)]
    pub(super) fn of(operation: Option<OperationId>) -> Self {
        Self { operation, waker: 0 }
    }

    pub fn send(route: Route, data: &Buffer) -> Self {
        Self::of(locked(|local| local.engine.send(route.peer, route.envelope, data)))
    }

    /// A send that finishes even if it is never received.
    pub fn send_unasked(route: Route, data: &Buffer) -> Self {
        Self::of(Some(locked(|local| local.engine.send_unasked(route.peer, route.envelope, data))))
    }

    pub fn receive(pattern: Envelope, into: Buffer, combine: Option<Box<Combine>>) -> Self {
        Self::of(Some(locked(|local| local.engine.receive(pattern, into, combine))))
    }

    /// Lets it run to its end unobserved. Its buffer must own its memory.
    pub fn detach(mut self) {
        if let Some(id) = self.operation.take() {
            locked(|local| local.engine.detach(id));
        }
    }

    /// Its outcome will tell whether that came in time.
    pub(super) fn cancel(&self) {
        if let Some(id) = self.operation {
            locked(|local| local.engine.cancel(id));
        }
    }

    pub fn wait(mut self) -> Outcome {
        let Some(id) = self.operation.take() else { return SENT };
        wait_until(|| locked(|local| local.engine.take_outcome_or_give_up(id)))
    }
}

impl Future for Transfer {
    type Output = Outcome;

    #[inline]
    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Outcome> {
        let Some(id) = self.operation else { return Poll::Ready(SENT) };
        locked(|local| {
            if let Some(outcome) = local.engine.take_outcome_or_give_up(id) {
                self.operation = None;
                return Poll::Ready(outcome);
            }
            let waker = context.waker().data().addr();
            if std::mem::replace(&mut self.waker, waker) != waker {
                local.engine.wake_when_ended(id, context.waker());
            }
            Poll::Pending
        })
    }
}

impl Drop for Transfer {
    #[inline]
    fn drop(&mut self) {
        if let Some(id) = self.operation {
            abandon(id);
        }
    }
}

#[cold]
fn abandon(id: OperationId) {
    locked(|local| local.engine.abandon(id));
}

impl From<Outcome> for Completion {
    #[inline(always)]
    fn from(outcome: Outcome) -> Self {
        let status = Status::of_message(outcome.source, outcome.tag, outcome.len);
        match outcome.ending {
            Ending::Delivered => status.into(),
            Ending::Cancelled => Status { cancelled: true, ..Status::EMPTY }.into(),
            Ending::Failed(fault) => Completion { status, error: Some(Error::from(fault)) },
        }
    }
}
