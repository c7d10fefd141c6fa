//! Probes and matched probes.

use std::sync::{Arc, LazyLock};

use ferry_datatype::Loan;
use ferry_engine::{Envelope, Fault, MessageId, Obstacle};
use ferry_os::out_of_line;

use super::Selector;
use super::receive::{expect_offer, status_of};
use crate::comm::Comm;
use crate::error;
use crate::error::Result;
use crate::object::Identity;
use crate::progress::{Activity, Awaited, Endpoint, Engine, Role, Transfer};
use crate::request::{Request, Requests};
use crate::status::{Completion, Status};
use crate::sync::Mutex;

const MOST_POLLS: usize = 8;

/// A message that a matched probe has set aside.
pub struct Message {
    identity: Identity,
    claimed: Mutex<Option<Claim>>,
}

struct Claim {
    id: MessageId,
    endpoint: &'static Endpoint,
    comm: Arc<Comm>,
}

crate::object!(Message);

impl Selector {
    /// `None` only unless it `waits`.
    #[inline(always)]
    pub fn probe(selector: Option<Self>, waits: bool) -> Result<Option<Status>> {
        let Some(selector) = selector else { return Ok(Some(Status::FROM_NULL)) };
        let peek = || status_of(selector.endpoint.lock().engine.probe_at_once(selector.sender(), selector.pattern));
        if waits && let Some(status) = selector.keep_looking(peek) {
            return Ok(Some(status));
        }
        let found = selector.look_for(
            waits,
            #[inline(always)]
            |engine, pattern| engine.probe(pattern),
        )?;
        Ok(found.map(|(envelope, size)| Status::of_message(envelope.source, envelope.tag, size)))
    }

    /// Fails rather than let the program wait for a message that may never come.
    #[inline(always)]
    fn look_for<T>(self, waits: bool, find: impl Fn(&mut Engine, &Envelope) -> Option<T>) -> Result<Option<T>> {
        let Self { endpoint, pattern, .. } = self;
        if waits {
            let found = endpoint.wait_until(|| {
                endpoint.progress.observer.awaits(&|| Awaited::Message { pattern });
                look(&mut endpoint.lock().engine, &pattern, &find)
            });
            return Ok(Some(found?));
        }
        let (moved, found) = endpoint.advance_and(
            #[inline(always)]
            |local| look(&mut local.engine, &pattern, &find),
        );
        let found = match found {
            // A poll stops at the first news, and programs expect to see all that was sent before their latest barrier.
            None if moved => out_of_line(move || {
                let mut polls =
                    (0..MOST_POLLS).map(|_| endpoint.advance_and(|local| look(&mut local.engine, &pattern, &find)));
                polls.find(|(moved, found)| !moved || found.is_some())?.1
            }),
            None => {
                endpoint.let_others_run();
                None
            }
            found => found,
        };
        Ok(found.transpose()?)
    }
}

#[inline(always)]
fn look<T>(
    engine: &mut Engine,
    pattern: &Envelope,
    find: impl Fn(&mut Engine, &Envelope) -> Option<T>,
) -> Option<Result<T, Fault>> {
    match engine.obstacle_to(pattern) {
        None => find(engine, pattern).map(Ok),
        Some(Obstacle::Revoked) => Some(Err(Fault::Revoked)),
        Some(_) => Some(find(engine, pattern).ok_or(Fault::PeerFailed)),
    }
}

impl Comm {
    /// Like [`Selector::probe`], and keeps other receives from getting the message.
    pub fn claim(self: &Arc<Self>, selector: Option<Selector>, waits: bool) -> Result<Option<(Status, Arc<Message>)>> {
        let Some(selector) = selector else { return Ok(Some((Status::FROM_NULL, Message::no_proc()))) };
        Ok(selector.look_for(waits, Engine::claim)?.map(|(envelope, size, id)| {
            let claimed = Mutex::new(Some(Claim { id, endpoint: selector.endpoint, comm: self.clone() }));
            (
                Status::of_message(envelope.source, envelope.tag, size),
                Arc::new(Message { identity: Identity::default(), claimed }),
            )
        }))
    }
}

impl Message {
    pub fn no_proc() -> Arc<Message> {
        static NO_PROC: LazyLock<Arc<Message>> = LazyLock::new(|| {
            Arc::new(Message { identity: Identity::predefined("MPI_MESSAGE_NO_PROC"), claimed: Mutex::new(None) })
        });
        NO_PROC.clone()
    }

    /// The communicator that it came on, until it is received.
    pub fn comm(&self) -> Option<Arc<Comm>> {
        self.claimed.lock().as_ref().map(|claim| claim.comm.clone())
    }

    pub fn receive(&self, into: Loan<'_>) -> Result<Completion> {
        let Some(Claim { id, endpoint, comm }) = self.take()? else { return Ok(Status::FROM_NULL.into()) };
        let operation = endpoint.lock().engine.receive_claimed(id, into.keep());
        let Completion { status, error } = Transfer::of(endpoint, Some(operation)).wait().into();
        Ok(Completion { status, error: error.map(|error| error.raised_on(comm)) })
    }

    pub fn request_receive(&self, requests: &Requests, into: Loan<'_>) -> Result<Request> {
        let Some(Claim { id, endpoint, comm }) = self.take()? else {
            return requests.add(requests.progress.first_endpoint(), Activity::FromNull);
        };
        comm.requests().add_with(endpoint, Role::Message, |local| {
            expect_offer(endpoint, into.source().len());
            local.engine.receive_claimed(id, into.keep())
        })
    }

    /// `None` for `MPI_MESSAGE_NO_PROC`.
    fn take(&self) -> Result<Option<Claim>> {
        let take = || self.claimed.lock().take().ok_or_else(|| error!(Request, "message was already received"));
        self.identity.predefined_name().is_none().then(take).transpose()
    }
}
