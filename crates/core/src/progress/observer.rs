//! All that tools see of a runtime: diagnosis, checks, `MPI_T` and recording stand behind this one trait.

use std::time::Duration;

use ferry_engine::{Envelope, Peer, Watch};

use crate::context::ContextId;

/// What a thread waits for that is no operation of an engine's.
#[derive(Clone, Copy)]
pub enum Awaited {
    Message {
        pattern: Envelope,
    },
    /// A member's part in the collective call with this tag.
    Step {
        context: ContextId,
        member: Peer,
        tag: i32,
    },
    Lock {
        context: ContextId,
        target: Peer,
    },
}

pub trait Observer: ferry_engine::Observer {
    fn watch(&self) -> Watch {
        Watch::default()
    }

    /// With its size, this process's rank, and the remote size.
    fn communicator_made(&self, _shape: [usize; 3]) {}

    fn communicator_named(&self, _context: ContextId, _name: &[u8]) {}

    /// Called before a thread's first nap since anything happened.
    fn note_activity(&self) {}

    /// Called before each long nap, straight after a poll that found nothing. It may shorten the nap.
    fn nap_length(&self, nap: Duration, _idle: Duration) -> Duration {
        nap
    }

    /// Called in each round of a waiting loop.
    fn awaits(&self, _what: &dyn Fn() -> Awaited) {}

    /// Runs one step of the progress thread, which tells whether it did anything.
    fn in_background(&self, step: &dyn Fn() -> bool) -> bool {
        step()
    }

    /// See [`Outside`].
    fn waits_outside(&self, _begins: bool) {}
}

impl Observer for () {}

/// Keep one while waiting for something outside the job.
pub struct Outside(&'static dyn Observer);

impl Outside {
    pub fn new(observer: &'static dyn Observer) -> Self {
        observer.waits_outside(true);
        Self(observer)
    }
}

impl Drop for Outside {
    fn drop(&mut self) {
        self.0.waits_outside(false);
    }
}
