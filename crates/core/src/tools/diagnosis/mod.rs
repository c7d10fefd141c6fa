//! Explaining hangs, crashes and misuse. Until a thread has slept for a while, all this costs is a count of its naps.

mod check;
mod facts;
mod inquiry;

use std::sync::{Arc, OnceLock};

pub(super) use check::covers;
use ferry_pmi::diagnosis::{Teller, Told, frame_line};

use self::check::Leftovers;
use self::facts::Directory;
use self::inquiry::Witness;
use crate::comm::Comm;
use crate::error::Result;
use crate::runtime::Runtime;

pub struct Diagnosis {
    /// Set only under Ferry's mpiexec.
    teller: OnceLock<Teller>,
    comms: fn() -> Vec<Arc<Comm>>,
    witness: Witness,
    leftovers: Leftovers,
}

impl Diagnosis {
    pub(super) const fn new(comms: fn() -> Vec<Arc<Comm>>) -> Self {
        Self { teller: OnceLock::new(), comms, witness: Witness::new(), leftovers: Leftovers::none() }
    }

    pub(super) fn start(&self, runtime: &Runtime) -> Result<()> {
        if let Some(teller) = runtime.process.launcher.ask(|client| Ok(client.teller()))?.flatten() {
            self.teller.get_or_init(|| teller);
            ferry_os::stack::on_crash(move |crash| {
                teller.tell(Told::Crash(crash.signal));
                crash.walk(|frame| teller.tell(frame_line(frame.module, frame.offset, frame.symbol, frame.is_ours)));
            });
        }
        Ok(())
    }

    fn directory<'a>(&self, runtime: &'a Runtime) -> Directory<'a> {
        Directory::new(runtime, (self.comms)())
    }
}
