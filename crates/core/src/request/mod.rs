//! Requests: the program's handles to operations that are under way.

mod activity;
mod generalized;
mod table;

use std::any::Any;
use std::sync::Arc;

pub use activity::{Activity, Pending, Persistent};
pub use generalized::{Callbacks, Generalized};
pub(crate) use table::Requests;

use crate::comm::Comm;
use crate::error::{Error, Result};
use crate::object::Handle;
use crate::progress::{self, Local, locked};
use crate::status::{Completion, Status};
use crate::{ensure, error};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    Inactive,
    Pending,
    /// Or stalled.
    Complete,
}

/// What testing a request found.
pub enum Tested {
    Inactive,
    Pending,
    /// A receive from any source stays pending, but a possible sender has failed.
    Stalled(Error),
    /// The request is gone, unless it is persistent.
    Complete {
        completion: Completion,
        freed: bool,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Request(pub Handle);

impl Request {
    pub fn new(activity: Activity) -> Result<Request> {
        let mut activity = Some(activity);
        locked(|local| local.requests.insert(|| activity.take()))
    }

    pub fn persistent(persistent: Arc<dyn Persistent>) -> Result<Request> {
        locked(|local| {
            let request = local.requests.insert(|| None)?;
            local.requests.get(request)?.persistent = Some(persistent.clone());
            Ok(request)
        })
    }

    pub fn start(self) -> Result<()> {
        let persistent = locked(|local| {
            let slot = local.requests.get(self)?;
            let persistent = slot.persistent.clone().ok_or_else(|| error!(Request, "request is not persistent"))?;
            ensure!(slot.activity.is_none(), Request, "request is already active");
            Ok(persistent)
        })?;
        let activity = persistent.start()?;
        locked(|local| local.requests.get(self).map(|slot| slot.activity = Some(activity)))
    }

    /// The operation behind the request, if it is a `T`.
    pub fn downcast<T: Any + Send + Sync>(self) -> Result<Option<Arc<T>>> {
        let operation = locked(|local| -> Result<Option<Arc<dyn Any + Send + Sync>>> {
            let slot = local.requests.get(self)?;
            Ok(match (&slot.persistent, &slot.activity) {
                (Some(persistent), _) => Some(persistent.clone()),
                (None, Some(Activity::Other(pending))) => Some(pending.clone()),
                _ => None,
            })
        })?;
        Ok(operation.and_then(|operation| operation.downcast().ok()))
    }

    /// Makes no progress, and changes nothing.
    #[inline]
    pub fn state(self) -> Result<State> {
        locked(|local| {
            Ok(match &local.requests.get(self)?.activity {
                None => State::Inactive,
                Some(activity) if activity.is_complete(&local.engine) || activity.stall(&local.engine).is_some() => {
                    State::Complete
                }
                Some(_) => State::Pending,
            })
        })
    }

    /// The common case of `test`: completes and frees the request of one message, if that has ended well.
    #[inline(always)]
    pub fn take_delivered(self) -> Option<Status> {
        let mut last_use = None;
        locked(
            #[inline(always)]
            |local| self.take_delivered_from(local, &mut last_use),
        )
    }

    /// `take_delivered` for one request after another, under one lock, until it gives `None` or `next` does.
    /// `next` is told the status of the request before, and must not call MPI.
    #[inline(always)]
    pub fn take_each_delivered(self, mut next: impl FnMut(Status) -> Option<Request>) {
        let (mut request, mut last_use) = (self, None);
        locked(
            #[inline(always)]
            |local| {
                while let Some(following) = request.take_delivered_from(local, &mut last_use).and_then(&mut next) {
                    request = following;
                }
            },
        )
    }

    /// A communicator must not be dropped under the lock, so `last_use` keeps it. That has room for one.
    #[inline(always)]
    fn take_delivered_from(self, local: &mut Local, last_use: &mut Option<Arc<Comm>>) -> Option<Status> {
        let entry = local.requests.find(self).filter(|entry| entry.slot.persistent.is_none())?;
        let activity = &mut entry.slot.activity;
        let status = match *activity {
            Some(Activity::Done) => Status::EMPTY,
            Some(Activity::Received { source, tag, len }) => Status::of_message(source, tag, len),
            Some(Activity::Transfer(id, ref comm)) if last_use.as_ref().is_none_or(|kept| Arc::ptr_eq(kept, comm)) => {
                let (source, tag, len) = local.engine.take_delivered(id)?;
                if let Some(Activity::Transfer(_, comm)) = activity.take() {
                    *last_use = Some(comm);
                }
                Status::of_message(source, tag, len)
            }
            _ => return None,
        };
        // What is left owns nothing.
        std::mem::forget(activity.take());
        entry.remove();
        Some(status)
    }

    /// Completes the request if its operation has ended. Makes no progress.
    pub fn test(self) -> Result<Tested> {
        let mut outcome = None;
        let ended = locked(
            #[inline(always)]
            |local| -> Result<Result<(Activity, bool), Tested>> {
                let entry = local.requests.entry(self)?;
                let slot = &mut *entry.slot;
                let complete = match &slot.activity {
                    None => return Ok(Err(Tested::Inactive)),
                    Some(Activity::Transfer(id, _)) => {
                        outcome = local.engine.take_outcome(*id);
                        outcome.is_some()
                    }
                    Some(other) => other.is_complete(&local.engine),
                };
                let Some(activity) = slot.activity.take_if(|_| complete) else {
                    return Ok(Err(unfinished(
                        slot.activity.as_ref().and_then(|activity| activity.stall(&local.engine)),
                    )));
                };
                let freed = slot.persistent.is_none();
                if freed {
                    entry.remove();
                }
                Ok(Ok((activity, freed)))
            },
        )?;
        Ok(match ended {
            Ok((activity, freed)) => Tested::Complete { completion: activity.conclude(outcome), freed },
            Err(unfinished) => unfinished,
        })
    }

    /// Like `test`, and leaves the request as it is.
    pub fn peek(self) -> Result<Tested> {
        let copy = locked(|local| -> Result<_> {
            Ok(local.requests.get(self)?.activity.as_ref().map(|activity| {
                let outcome = if let Activity::Transfer(id, _) = activity { local.engine.outcome(*id) } else { None };
                let ended = activity.is_complete(&local.engine).then(|| (activity.clone(), outcome));
                ended.ok_or_else(|| unfinished(activity.stall(&local.engine)))
            }))
        })?;
        Ok(match copy {
            None => Tested::Inactive,
            Some(Err(unfinished)) => unfinished,
            Some(Ok((activity, outcome))) => {
                Tested::Complete { completion: activity.completion(outcome), freed: false }
            }
        })
    }

    /// Whether a failure or a revocation has ended or stalled the operation.
    pub fn is_interrupted(self) -> bool {
        locked(|local| {
            let activity = local.requests.get(self).ok().and_then(|slot| slot.activity.as_ref());
            activity.is_some_and(|activity| activity.is_interrupted(&local.engine))
        })
    }

    /// Waits until the request is not pending.
    #[inline(never)]
    pub fn settle(self) {
        progress::wait_until(|| (!matches!(self.state(), Ok(State::Pending))).then_some(()));
    }

    pub fn cancel(self) -> Result<()> {
        let (activity, persistent) =
            locked(|local| local.requests.get(self).map(|slot| (slot.activity.clone(), slot.persistent.clone())))?;
        match activity {
            Some(Activity::Other(pending)) => {
                persistent.map_or(Ok(()), |persistent| persistent.check_cancellable())?;
                return pending.cancel();
            }
            Some(Activity::Transfer(..)) => locked(|local| {
                // Look again: another thread may have completed it meanwhile.
                if let Ok(Some(Activity::Transfer(id, _))) = local.requests.get(self).map(|slot| &slot.activity) {
                    local.engine.cancel(*id);
                }
            }),
            _ => {}
        }
        progress::wake_waiters();
        Ok(())
    }

    pub fn check_freeable(self) -> Result<()> {
        locked(|local| match &local.requests.get(self)?.activity {
            Some(Activity::Other(pending)) => pending.check_freeable(),
            _ => Ok(()),
        })
    }

    /// An operation that is under way runs to its end.
    pub fn free(self) -> Result<()> {
        if let Some(Activity::Other(pending)) = self.remove()? { pending.release() } else { Ok(()) }
    }

    fn remove(self) -> Result<Option<Activity>> {
        let (activity, _persistent) = locked(|local| -> Result<_> {
            let entry = local.requests.entry(self)?;
            let contents = (entry.slot.activity.take(), entry.slot.persistent.take());
            entry.remove();
            if let Some(Activity::Transfer(id, _)) = contents.0 {
                local.engine.detach(id);
            }
            Ok(contents)
        })?;
        Ok(activity)
    }
}

fn unfinished(stalled_on: Option<&Arc<Comm>>) -> Tested {
    stalled_on.map_or(Tested::Pending, |comm| {
        let error = error!(ProcFailedPending, "a process that could send to this receive from any source has failed");
        Tested::Stalled(error.raised_on(comm.clone()))
    })
}
