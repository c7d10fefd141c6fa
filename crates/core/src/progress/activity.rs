//! What a request stands for.

use std::any::Any;
use std::sync::Arc;
use std::task::Waker;

use crate::error::Result;
use crate::object::Handle;
use crate::status::{Completion, Status};

/// The request, if any, in one of an engine's slots.
#[derive(Default)]
pub(crate) struct Slot {
    /// The handle that it has, or will have next. `None` until the slot first holds a request.
    pub handle: Option<Handle>,
    pub role: Role,
    /// These two are for `Role::Other`. The first is `None` while a persistent request is inactive.
    pub activity: Option<Activity>,
    pub persistent: Option<Arc<dyn Persistent>>,
}

impl Slot {
    #[inline(always)]
    pub fn holds(&self, handle: Handle) -> bool {
        self.handle == Some(handle) && self.role != Role::NoRequest
    }

    pub fn is_persistent(&self) -> bool {
        self.persistent.is_some() || matches!(self.role, Role::PersistentSend | Role::PersistentReceive)
    }
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Role {
    #[default]
    NoRequest,
    /// These three stand for the engine's operation in the slot.
    Message,
    PersistentSend,
    PersistentReceive,
    Other,
}

/// An operation, other than one message, that has been started.
#[derive(Clone)]
pub enum Activity {
    /// It was complete at once.
    Done,
    /// A receive from `MPI_PROC_NULL`.
    FromNull,
    Other(Arc<dyn Pending>),
}

/// Its errors name their own owner.
pub trait Pending: Any + Send + Sync {
    /// Called under an endpoint's lock. Whatever makes it true must then call `Progress::wake_waiters`.
    fn is_complete(&self) -> bool;

    fn completion(&self) -> Completion;

    /// Has the waker called once `is_complete` turns true, unless it already has. Called with no lock held.
    fn wake_at_end(&self, waker: &Waker);

    /// Whether it has work that only a test of it may do. Called under an endpoint's lock.
    fn is_due(&self) -> bool {
        false
    }

    /// Does that work.
    fn serve(&self) {}

    /// Whether it has ended because of a failure or a revocation. Called under an endpoint's lock.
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
    pub(crate) fn pending(&self) -> Option<&Arc<dyn Pending>> {
        if let Activity::Other(pending) = self { Some(pending) } else { None }
    }

    pub(crate) fn completion(&self) -> Completion {
        match self {
            Activity::Done => Status::EMPTY.into(),
            Activity::FromNull => Status::FROM_NULL.into(),
            Activity::Other(pending) => pending.completion(),
        }
    }
}
