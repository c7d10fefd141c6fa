//! Diagnosis, checks, `MPI_T` and recording. The runtime knows them only as its [`Observer`].

pub mod check;
pub mod diagnosis;
pub mod interface;
pub mod recorder;

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use ferry_engine::{Envelope, Finding, Notice, Passage, Peer, Watch};

use self::check::Checker;
use self::diagnosis::Diagnosis;
use self::interface::Interface;
use self::interface::event::Happening;
use self::recorder::Recorder;
use crate::comm::Comm;
use crate::context::ContextId;
use crate::error::Result;
use crate::progress::{Awaited, Observer};
use crate::runtime::Runtime;

pub struct Tools {
    runtime: OnceLock<&'static Runtime>,
    checker: OnceLock<Box<Checker>>,
    pub diagnosis: Diagnosis,
    pub interface: Interface,
    pub recorder: Recorder,
}

impl Tools {
    pub(crate) const fn new(comms: fn() -> Vec<Arc<Comm>>) -> Self {
        Self {
            runtime: OnceLock::new(),
            checker: OnceLock::new(),
            diagnosis: Diagnosis::new(comms),
            interface: Interface::new(),
            recorder: Recorder::off(),
        }
    }

    /// Call this before the runtime's first message.
    pub(crate) fn attach(&'static self, runtime: &'static Runtime) -> Result<()> {
        self.runtime.get_or_init(|| runtime);
        self.interface.attach(runtime.progress);
        if ferry_settings::CHECK.get() {
            self.checker.get_or_init(|| Box::new(Checker::new(runtime)));
            self.recorder.divert_calls();
        }
        self.diagnosis.start(runtime)
    }

    pub fn checker(&self) -> Option<&Checker> {
        self.checker.get().map(|checker| &**checker)
    }
}

impl ferry_engine::Observer for Tools {
    fn notice(&self, notice: Notice) {
        self.interface.notice(notice);
    }

    fn passage(&self, passage: Passage) {
        self.recorder.note(passage);
    }

    fn audits(&self, envelope: &Envelope) -> bool {
        diagnosis::covers(envelope)
    }

    fn finding(&self, to: Peer, envelope: Envelope, finding: Finding) {
        if !self.checker().is_some_and(|checker| checker.takes_over(to, envelope, finding)) {
            self.runtime.get().inspect(|runtime| self.diagnosis.report(runtime, to, envelope, finding));
        }
    }
}

impl Observer for Tools {
    fn watch(&self) -> Watch {
        Watch { passages: self.recorder.is_on(), audit: ferry_settings::CHECK.get(), ..self.interface.watch() }
    }

    fn communicator_made(&self, shape: [usize; 3]) {
        self.interface.raise(Happening::CommunicatorCreated, &shape.map(|number| number as i64));
    }

    fn communicator_named(&self, context: ContextId, name: &[u8]) {
        self.recorder.name_communicator(context, name);
    }

    fn note_activity(&self) {
        self.diagnosis.note_activity();
    }

    fn nap_length(&self, nap: Duration, idle: Duration) -> Duration {
        self.runtime.get().map_or(nap, |runtime| self.diagnosis.nap_length(runtime, nap, idle))
    }

    fn awaits(&self, what: &dyn Fn() -> Awaited) {
        self.diagnosis.note_wait(what);
    }

    fn in_background(&self, step: &dyn Fn() -> bool) -> bool {
        self.diagnosis.in_background(step)
    }

    fn waits_outside(&self, begins: bool) {
        self.diagnosis.note_outside(begins);
    }
}
