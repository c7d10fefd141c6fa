//! What a request stands for.

use std::any::Any;
use std::sync::Arc;

use ferry_engine::{Ending, Engine, Fault, OperationId, Outcome, Wire};

use crate::comm::Comm;
use crate::error::Result;
use crate::progress::{self, locked};
use crate::status::{Completion, Status};

/// An operation that has been started.
#[derive(Clone)]
pub enum Activity {
    /// It was complete at once.
    Done,
    /// A receive from `MPI_PROC_NULL`.
    FromNull,
    /// A receive whose message was already there.
    Received {
        source: i32,
        tag: i32,
        len: usize,
    },
    /// One message. Errors are raised on the communicator.
    Transfer(OperationId, Arc<Comm>),
    Other(Arc<dyn Pending>),
}

/// An operation other than one message. Its errors name their own owner.
pub trait Pending: Any + Send + Sync {
    /// Called under the engine's lock. Whatever makes it true must then call `progress::wake_waiters`.
    fn is_complete(&self) -> bool;

    fn completion(&self) -> Completion;

    /// Whether it has ended because of a failure or a revocation. Called under the engine's lock.
    fn is_interrupted(&self) -> bool {
        false
    }

    fn cancel(&self) -> Result<()> {
        Ok(())
    }

    fn check_freeable(&self) -> Result<()> {
        Ok(())
    }

    /// The program has given up the request, complete or not.
    fn release(&self) -> Result<()> {
        Ok(())
    }
}

/// What `MPI_Start` starts.
pub trait Persistent: Any + Send + Sync {
    fn start(self: Arc<Self>) -> Result<Activity>;

    fn check_cancellable(&self) -> Result<()> {
        Ok(())
    }
}

impl<F: Fn() -> Result<Activity> + Send + Sync + 'static> Persistent for F {
    fn start(self: Arc<Self>) -> Result<Activity> {
        self()
    }
}

impl Activity {
    /// Waits for an operation that the program has no request for.
    pub fn wait(self) -> Completion {
        let outcome = progress::wait_until(|| {
            locked(|local| match &self {
                Activity::Transfer(id, _) => local.engine.take_outcome(*id).map(Some),
                other => other.is_complete(&local.engine).then_some(None),
            })
        });
        self.conclude(outcome)
    }

    #[inline(always)]
    pub(super) fn is_complete(&self, engine: &Engine<impl Wire>) -> bool {
        match self {
            Activity::Done | Activity::FromNull | Activity::Received { .. } => true,
            Activity::Transfer(id, _) => engine.outcome(*id).is_some(),
            Activity::Other(pending) => pending.is_complete(),
        }
    }

    /// The communicator, if this is a receive from any source and has an unacknowledged failure against it.
    #[inline(always)]
    pub(super) fn stall(&self, engine: &Engine<impl Wire>) -> Option<&Arc<Comm>> {
        match self {
            Activity::Transfer(id, comm) if engine.is_stalled(*id) => Some(comm),
            _ => None,
        }
    }

    pub(super) fn is_interrupted(&self, engine: &Engine<impl Wire>) -> bool {
        match self {
            Activity::Done | Activity::FromNull | Activity::Received { .. } => false,
            Activity::Transfer(id, _) => match engine.outcome(*id) {
                Some(outcome) => matches!(outcome.ending, Ending::Failed(Fault::PeerFailed | Fault::Revoked)),
                None => engine.is_stalled(*id),
            },
            Activity::Other(pending) => pending.is_interrupted(),
        }
    }

    /// `outcome` is that of a transfer.
    #[inline(always)]
    pub(super) fn completion(&self, outcome: Option<Outcome>) -> Completion {
        match (self, outcome) {
            (Activity::Transfer(_, comm), Some(outcome)) => {
                let Completion { status, error } = outcome.into();
                Completion { status, error: error.map(|error| error.raised_on(comm.clone())) }
            }
            (Activity::Other(pending), _) => pending.completion(),
            (Activity::FromNull, _) => Status::FROM_NULL.into(),
            (&Activity::Received { source, tag, len }, _) => Status::of_message(source, tag, len).into(),
            _ => Status::EMPTY.into(),
        }
    }

    #[inline(always)]
    pub(super) fn conclude(self, outcome: Option<Outcome>) -> Completion {
        let mut completion = self.completion(outcome);
        if let Activity::Other(pending) = self {
            completion.error = completion.error.or(pending.release().err());
        }
        completion
    }
}
