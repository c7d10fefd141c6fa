//! Finding out whether a request has ended, and completing it.

use std::sync::Arc;
use std::task::Waker;

use ferry_engine::{Ending, Entry, Fault, OperationId, Outcome};

use super::{Request, Requests};
use crate::error;
use crate::error::{Error, Result};
use crate::progress::{Activity, Endpoint, Local, Pending, Role, Slot};
use crate::status::Completion;

#[derive(Clone, Copy)]
pub enum State {
    Inactive,
    /// Its endpoint has to make progress.
    Pending(&'static Endpoint),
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

impl Request {
    /// `None` for a stale handle. Also tells whether the request [is due](crate::progress::Pending::is_due).
    #[inline(always)]
    fn state(self, endpoint: &'static Endpoint, local: &mut Local, id: OperationId) -> Option<(State, bool)> {
        let mut entry = self.find(local, id)?;
        let is_complete = match (entry.is_under_way(), entry.is_idle()) {
            (true, _) => local.engine.is_stalled(id),
            (false, false) => true,
            (false, true) => match &entry.tenant().activity {
                Some(Activity::Other(pending)) if !pending.is_complete() => {
                    return Some((State::Pending(endpoint), pending.is_due()));
                }
                Some(_) => true,
                None => return Some((State::Inactive, false)),
            },
        };
        Some((if is_complete { State::Complete } else { State::Pending(endpoint) }, false))
    }

    /// Ends a request whose operation has. Returns whether that freed it.
    #[inline(always)]
    fn conclude(self, mut entry: Entry<'_, Slot>, is_persistent: bool) -> bool {
        if is_persistent {
            entry.rest();
        } else {
            self.retire(entry.tenant());
            entry.remove();
        }
        !is_persistent
    }
}

impl Requests {
    /// Makes no progress, but serves a request that is due.
    #[inline]
    pub fn state(&self, request: Request) -> Result<State> {
        let (state, is_due) = self.bare_state(request)?;
        Ok(if is_due { self.serve(request).unwrap_or(state) } else { state })
    }

    #[inline(always)]
    fn bare_state(&self, request: Request) -> Result<(State, bool)> {
        if request == Request::SENT {
            return Ok((State::Complete, false));
        }
        let (endpoint, id) = self.locate(request);
        request.state(endpoint, &mut endpoint.lock(), id).ok_or_else(|| request.stale())
    }

    /// How many of the first are null, or those of messages under way on the endpoint of `pending`. They are read under a lock.
    #[inline(always)]
    pub fn count_pending(&self, pending: Request, requests: impl Iterator<Item = Option<Request>>) -> usize {
        let Some((endpoint, first_slot)) = self.run_of(pending) else { return 0 };
        let local = endpoint.lock();
        let tenant_of = local.engine.advancing_tenants();
        // The slot of another run's handle has another handle.
        let is_pending =
            |request: Request| tenant_of(request.slot_from(first_slot)).is_some_and(|slot| slot.holds(request.0));
        requests.take_while(|request| request.is_none_or(is_pending)).count()
    }

    /// Unlike `state`, it never calls the program.
    pub fn is_pending(&self, request: Request) -> Result<bool> {
        Ok(matches!(self.bare_state(request)?.0, State::Pending(_)))
    }

    #[cold]
    #[inline(never)]
    fn serve(&self, request: Request) -> Option<State> {
        let pending = self.pending(request)?;
        pending.serve();
        pending.is_complete().then_some(State::Complete)
    }

    fn pending(&self, request: Request) -> Option<Arc<dyn Pending>> {
        self.with_slot(request, |slot| slot.activity.as_ref()?.pending().cloned()).ok()?
    }

    /// Returns whether the request is pending, and then has the waker called when that may have changed. With
    /// `gives_up`, a receive that is stalled fails.
    pub(super) fn watch(&self, request: Request, waker: &Waker, gives_up: bool) -> bool {
        if let Some(pending) = self.pending(request) {
            pending.wake_at_end(waker);
            return !pending.is_complete();
        }
        let (endpoint, id) = self.locate(request);
        let mut local = endpoint.lock();
        if request.find(&mut local, id).is_none() || (!gives_up && local.engine.is_stalled(id)) {
            return false;
        }
        let mut entry = local.engine.give_up_if_stalled(id);
        entry.is_under_way().then(|| entry.wake_at_end(waker)).is_some()
    }

    /// Makes progress until the request is not pending, or is due.
    #[inline(never)]
    pub fn settle(&self, request: Request) {
        if request == Request::SENT {
            return;
        }
        let (endpoint, id) = self.locate(request);
        let is_pending =
            || matches!(request.state(endpoint, &mut endpoint.lock(), id), Some((State::Pending(_), false)));
        endpoint.await_message(|local: &mut Local| request.find(local, id), || (!is_pending()).then_some(()));
    }

    /// The first step of `test` and `wait`: completes requests for as long as they are those of messages that have ended
    /// well. `report` learns whether the request is freed, and gives the next one. It is called under a lock.
    #[inline(always)]
    pub fn take_delivered(&self, mut first: Request, mut report: impl FnMut(Outcome, bool) -> Option<Request>) {
        while first == Request::SENT {
            let Some(next) = report(Outcome::SENT, true) else { return };
            first = next;
        }
        self.in_turn(
            first,
            #[inline(always)]
            |local, request, id| {
                let mut entry = request.find(local, id)?;
                if entry.is_posted() {
                    local.engine.take_in_messages();
                    entry = local.engine.entry(id);
                }
                let (outcome, is_persistent) = (entry.delivery()?, entry.tenant().role != Role::Message);
                let mut next = report(outcome, !is_persistent);
                request.conclude(entry, is_persistent);
                while next == Some(Request::SENT) {
                    next = report(Outcome::SENT, true);
                }
                next
            },
        );
    }

    /// Makes progress until the request is not pending, and completes it.
    #[inline(always)]
    pub fn wait(&self, request: Request) -> Result<Tested> {
        loop {
            match self.test(request)? {
                // It may also be that another thread has acknowledged the failure that stalled it.
                Tested::Pending => {
                    self.settle(request);
                    self.state(request)?;
                }
                settled => return Ok(settled),
            }
        }
    }

    /// Completes the request if its operation has ended. Makes no progress.
    #[inline(always)]
    pub fn test(&self, request: Request) -> Result<Tested> {
        self.examine(request, true)
    }

    /// Like `test`, and leaves the request as it is.
    #[inline(always)]
    pub fn peek(&self, request: Request) -> Result<Tested> {
        self.examine(request, false)
    }

    fn examine(&self, request: Request, completes: bool) -> Result<Tested> {
        if request == Request::SENT {
            return Ok(Tested::Complete { completion: Outcome::SENT.into(), freed: completes });
        }
        let (endpoint, id) = self.locate(request);
        let mut local = endpoint.lock();
        match request.state(endpoint, &mut local, id).ok_or_else(|| request.stale())?.0 {
            State::Inactive => return Ok(Tested::Inactive),
            State::Pending(_) => return Ok(Tested::Pending),
            State::Complete => {}
        }
        let entry = local.engine.entry(id);
        let (outcome, context, mut owner) = (entry.outcome(), entry.context(), None);
        if outcome.is_some_and(|outcome| matches!(outcome.ending, Ending::Failed(_))) {
            // Its communicator may have been freed, and is then kept only while the request exists.
            drop(local);
            owner = self.owner_of(context);
            local = endpoint.lock();
        }
        let mut entry = request.entry(&mut local, id)?;
        let slot = entry.tenant();
        let is_persistent = slot.is_persistent();
        let activity = if completes { slot.activity.take() } else { slot.activity.clone() };
        let freed = completes && (outcome.is_some() || activity.is_some()) && request.conclude(entry, is_persistent);
        drop(local);
        let completion = match (outcome.map(Completion::from), activity) {
            (Some(Completion { status, error }), _) => {
                Completion { status, error: error.map(|error| owner.into_iter().fold(error, Error::raised_on)) }
            }
            (None, Some(activity)) => {
                let Completion { status, error } = activity.completion();
                let released = activity.pending().filter(|_| completes).and_then(|pending| pending.release().err());
                Completion { status, error: error.or(released) }
            }
            (None, None) => {
                let error =
                    error!(ProcFailedPending, "a process that could send to this receive from any source has failed");
                return Ok(Tested::Stalled(self.owner_of(context).into_iter().fold(error, Error::raised_on)));
            }
        };
        Ok(Tested::Complete { completion, freed })
    }

    /// Whether a failure or a revocation has ended or stalled the operation.
    pub fn is_interrupted(&self, request: Request) -> bool {
        let (endpoint, id) = self.locate(request);
        let mut local = endpoint.lock();
        let Some(mut entry) = request.find(&mut local, id) else { return false };
        let ending = entry.outcome().map(|outcome| outcome.ending);
        matches!(ending, Some(Ending::Failed(Fault::PeerFailed | Fault::Revoked)))
            || entry.tenant().activity.as_ref().and_then(Activity::pending).is_some_and(|it| it.is_interrupted())
            || local.engine.is_stalled(id)
    }
}
