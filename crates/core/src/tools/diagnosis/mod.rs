//! Explaining hangs, crashes and misuse. Until a thread has slept for a while, all this costs is a count of its naps.

mod check;
mod facts;
mod inquiry;

use std::sync::{Arc, OnceLock};

pub(super) use check::covers;
use ferry_pmi::diagnosis::{Reporter, Told, frame_line};

use self::check::Leftovers;
use self::facts::Directory;
use self::inquiry::Witness;
use crate::comm::Comm;
use crate::error::Result;
use crate::runtime::Runtime;

pub struct Diagnosis {
    /// Set only under Ferry's mpiexec.
    reporter: OnceLock<Reporter>,
    comms: fn() -> Vec<Arc<Comm>>,
    witness: Witness,
    leftovers: Leftovers,
}

impl Diagnosis {
    pub(super) const fn new(comms: fn() -> Vec<Arc<Comm>>) -> Self {
        Self { reporter: OnceLock::new(), comms, witness: Witness::new(), leftovers: Leftovers::none() }
    }

    pub(super) fn start(&self, runtime: &Runtime) -> Result<()> {
        if let Some(reporter) = runtime.process.launcher.ask(|client| Ok(client.reporter()))?.flatten() {
            self.reporter.get_or_init(|| reporter);
            ferry_os::stack::on_crash(move |crash| {
                reporter.tell(Told::Crash(crash.signal));
                crash.walk(|frame| reporter.tell(frame_line(frame.module, frame.offset, frame.symbol, frame.is_ours)));
            });
        }
        Ok(())
    }

    fn directory<'a>(&self, runtime: &'a Runtime) -> Directory<'a> {
        Directory::new(runtime, (self.comms)())
    }
}
