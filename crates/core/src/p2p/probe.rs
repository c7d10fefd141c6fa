//! Probes and matched probes.

use std::sync::{Arc, LazyLock};

use ferry_datatype::Buffer;
use ferry_engine::{Engine, Envelope, Fault, MessageId, Obstacle};
use ferry_transport::Transport;

use super::Selector;
use super::receive::expect_offer;
use crate::comm::Comm;
use crate::error::Result;
use crate::object::Identity;
use crate::progress::{Local, locked};
use crate::request::{Activity, Request};
use crate::status::{Completion, Status};
use crate::sync::Mutex;
use crate::{diagnosis, error, failure};

/// A message that a matched probe has set aside.
pub struct Message {
    identity: Identity,
    claimed: Mutex<Option<(MessageId, Arc<Comm>)>>,
}

crate::object!(Message);

impl Comm {
    /// Looks among the messages that have arrived. It makes no progress.
    pub fn probe(&self, selector: Option<Selector>) -> Result<Option<Status>> {
        let Some(Selector { pattern, .. }) = selector else { return Ok(Some(Status::FROM_NULL)) };
        let found = look_for(self, &pattern, Engine::probe)?;
        Ok(found.map(|(envelope, size)| Status::of_message(envelope.source, envelope.tag, size)))
    }

    /// Like `probe`, and keeps other receives from getting the message.
    pub fn claim(self: &Arc<Self>, selector: Option<Selector>) -> Result<Option<(Status, Arc<Message>)>> {
        let Some(Selector { pattern, .. }) = selector else { return Ok(Some((Status::FROM_NULL, Message::no_proc()))) };
        Ok(look_for(self, &pattern, Engine::claim)?.map(|(envelope, size, id)| {
            let message = Message { identity: Identity::default(), claimed: Mutex::new(Some((id, self.clone()))) };
            (Status::of_message(envelope.source, envelope.tag, size), Arc::new(message))
        }))
    }
}

/// Fails rather than let the program wait for a message that may never come.
#[inline]
fn look_for<T>(
    comm: &Comm,
    pattern: &Envelope,
    look: impl FnOnce(&mut Engine<Transport>, &Envelope) -> Option<T>,
) -> Result<Option<T>> {
    diagnosis::note(|| diagnosis::awaiting_message(comm, pattern));
    locked(|Local { engine, .. }| match failure::has_occurred().then(|| engine.obstacle_to(pattern)).flatten() {
        None => Ok(look(engine, pattern)),
        Some(Obstacle::PeerFailed) => look(engine, pattern).map(Some).ok_or(Fault::PeerFailed.into()),
        Some(Obstacle::Revoked) => Err(Fault::Revoked.into()),
    })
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
        self.claimed.lock().as_ref().map(|(_, comm)| comm.clone())
    }

    pub fn receive(&self, into: Buffer) -> Result<Completion> {
        Ok(self.begin_receive(into)?.wait())
    }

    pub fn request_receive(&self, into: Buffer) -> Result<Request> {
        let activity = self.begin_receive(into.clone())?;
        expect_offer(&into);
        Request::new(activity)
    }

    fn begin_receive(&self, into: Buffer) -> Result<Activity> {
        if self.identity.predefined_name().is_some() {
            return Ok(Activity::FromNull);
        }
        let (id, comm) = self.claimed.lock().take().ok_or_else(|| error!(Request, "message was already received"))?;
        Ok(Activity::Transfer(locked(|local| local.engine.receive_claimed(id, into)), comm))
    }
}
