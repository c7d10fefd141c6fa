//! Requests: the program's handles to operations that are under way.

mod completion;
mod continuation;
mod generalized;
mod owners;
mod table;

use std::any::Any;
use std::sync::Arc;

pub use completion::{State, Tested};
pub use continuation::{Continuation, ContinuationRequest, Failed};
use ferry_engine::{Entry, Outcome};
pub use generalized::Callbacks;
pub(crate) use owners::Ownership;

use crate::error::Result;
use crate::object::Handle;
use crate::progress::{Activity, Endpoint, LARGE_RECEIVE, Persistent, Progress, Role, Slot};
use crate::sync::Mutex;
use crate::{ensure, error};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Request(pub Handle);

impl Request {
    /// Stands for every send that was complete at once. It has no slot, and no other handle has its index.
    pub const SENT: Request = Request(Handle::first(Handle::LIMIT - 1, 0));
}

/// All of one process.
pub struct Requests {
    pub progress: &'static Progress,
    runs: table::Runs,
    /// Taken before an endpoint's lock.
    owners: Mutex<owners::Owners>,
    generalized: Mutex<generalized::Incomplete>,
}

impl Requests {
    pub(crate) fn new(progress: &'static Progress) -> Self {
        let (runs, owners, generalized) = Default::default();
        Self { progress, runs, owners, generalized }
    }

    #[inline]
    pub fn add(&self, endpoint: &Endpoint, activity: Activity) -> Result<Request> {
        // Not `SENT`: Fortran knows by the handle which copy of an array section to write back.
        if matches!(activity, Activity::Done) {
            return self.add_with(endpoint, Role::Message, |local| local.engine.delivered(Outcome::SENT));
        }
        self.add_other(endpoint, &mut (Some(activity), None))
    }

    pub fn add_persistent(&self, endpoint: &Endpoint, persistent: Arc<dyn Persistent>) -> Result<Request> {
        self.add_other(endpoint, &mut (None, Some(persistent)))
    }

    /// What is not taken is dropped outside the lock.
    fn add_other(
        &self,
        endpoint: &Endpoint,
        parts: &mut (Option<Activity>, Option<Arc<dyn Persistent>>),
    ) -> Result<Request> {
        self.add_with(endpoint, Role::Other, |local| {
            let id = local.engine.reserve();
            let mut entry = local.engine.entry(id);
            let Slot { activity, persistent, .. } = entry.tenant();
            (*activity, *persistent) = std::mem::take(parts);
            id
        })
    }

    /// Starts `first`. After each start it asks for the `next`, under a lock, and may start that too.
    #[inline(always)]
    pub fn start(&self, first: Request, mut next: impl FnMut() -> Option<Request>) -> Result<()> {
        let mut has_started = false;
        self.in_turn(
            first,
            #[inline(always)]
            |local, request, id| {
                let mut entry = request.find(local, id).filter(Entry::is_idle)?;
                let needs_progress = match entry.tenant().role {
                    Role::PersistentSend => local.engine.start_send(id),
                    Role::PersistentReceive => {
                        let is_large = entry.room() > LARGE_RECEIVE;
                        local.engine.start_receive(id);
                        is_large
                    }
                    _ => return None,
                };
                if needs_progress {
                    self.progress.want_background();
                }
                has_started = true;
                next()
            },
        );
        if has_started { Ok(()) } else { self.start_other(first).map(|()| _ = next()) }
    }

    #[inline(never)]
    fn start_other(&self, request: Request) -> Result<()> {
        ensure!(request != Request::SENT, Request, "request is not persistent");
        let persistent = self.with_entry(request, |entry| {
            let (is_idle, slot) = (entry.is_idle(), entry.tenant());
            ensure!(slot.is_persistent(), Request, "request is not persistent");
            let persistent = slot.persistent.clone().filter(|_| is_idle && slot.activity.is_none());
            persistent.ok_or_else(|| error!(Request, "request is already active"))
        })??;
        let mut activity = Some(persistent.start()?);
        self.with_entry(request, |entry| match activity {
            // It then completes as quickly as a message does.
            Some(Activity::Done) => entry.deliver(Outcome::SENT),
            _ => entry.tenant().activity = activity.take(),
        })
    }

    fn with_entry<R>(&self, request: Request, work: impl FnOnce(&mut Entry<'_, Slot>) -> R) -> Result<R> {
        let (endpoint, id) = self.locate(request);
        Ok(work(&mut request.entry(&mut endpoint.lock(), id)?))
    }

    fn with_slot<R>(&self, request: Request, work: impl FnOnce(&mut Slot) -> R) -> Result<R> {
        if request == Request::SENT {
            return Ok(work(&mut Slot::default()));
        }
        self.with_entry(request, |entry| work(entry.tenant()))
    }

    pub fn is_persistent(&self, request: Request) -> bool {
        self.with_slot(request, |slot| slot.is_persistent()).unwrap_or(false)
    }

    /// The operation behind the request, if it is a `T`.
    pub fn downcast<T: Any + Send + Sync>(&self, request: Request) -> Result<Option<Arc<T>>> {
        let operation = self.with_slot(request, |slot| -> Option<Arc<dyn Any + Send + Sync>> {
            let pending = || Some(slot.activity.as_ref()?.pending()?.clone() as _);
            slot.persistent.clone().map(|persistent| persistent as _).or_else(pending)
        })?;
        Ok(operation.and_then(|operation| operation.downcast().ok()))
    }

    /// The source and the tag of the message that a receive has matched.
    pub(crate) fn matched(&self, request: Request) -> Option<(i32, i32)> {
        let (endpoint, id) = self.locate(request);
        request.find(&mut endpoint.lock(), id)?.matched()
    }

    pub fn cancel(&self, request: Request) -> Result<()> {
        if request == Request::SENT {
            return Ok(());
        }
        let (endpoint, id) = self.locate(request);
        let mut local = endpoint.lock();
        let mut entry = request.entry(&mut local, id)?;
        let (activity, persistent) = (entry.tenant().activity.clone(), entry.tenant().persistent.clone());
        local.engine.cancel(id);
        let must_wake = local.engine.wire().is_armed() || activity.is_some();
        drop(local);
        if must_wake {
            self.progress.wake_waiters();
        }
        let Some(Activity::Other(pending)) = activity else { return Ok(()) };
        persistent.map_or(Ok(()), |persistent| persistent.check_cancellable())?;
        pending.cancel()
    }

    pub fn check_freeable(&self, request: Request) -> Result<()> {
        let activity = self.with_slot(request, |slot| slot.activity.clone())?;
        activity.as_ref().and_then(Activity::pending).map_or(Ok(()), |pending| pending.check_freeable())
    }

    /// [`Requests::free`] under one hold of the lock, if the request is that of a message. Returns whether it is.
    #[inline]
    pub fn free_message(&self, request: Request) -> bool {
        let mut is_freed = request == Request::SENT;
        self.in_turn(request, |local, request, id| {
            let mut entry = request.find(local, id)?;
            is_freed = entry.tenant().role != Role::Other;
            if is_freed {
                request.retire(entry.tenant());
                entry.detach();
            }
            None
        });
        is_freed
    }

    /// An operation that is under way runs to its end.
    pub fn free(&self, request: Request) -> Result<()> {
        self.remove(request)?.as_ref().and_then(Activity::pending).map_or(Ok(()), |pending| pending.release())
    }

    fn remove(&self, request: Request) -> Result<Option<Activity>> {
        if request == Request::SENT {
            return Ok(None);
        }
        let (endpoint, id) = self.locate(request);
        let mut local = endpoint.lock();
        let mut entry = request.entry(&mut local, id)?;
        let (activity, _persistent) = (entry.tenant().activity.take(), entry.tenant().persistent.take());
        request.retire(entry.tenant());
        entry.detach();
        drop(local);
        Ok(activity)
    }
}
