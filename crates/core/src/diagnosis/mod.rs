//! Explaining hangs, crashes and misuse. Until a thread has slept for a while, all this costs is a count of its naps.

mod check;
mod facts;
mod inquiry;

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};

pub(crate) use check::{check_leftovers, exempt};
pub use check::{note_error, note_freed, report_leaks};
pub(crate) use facts::{awaiting_lock, awaiting_message, awaiting_step};
use ferry_pmi::diagnosis::{Teller, Told, frame_line};
pub(crate) use inquiry::{Outside, in_background, nap_length, note, note_activity};

use crate::comm::Comm;
use crate::runtime;

/// Set only under Ferry's mpiexec.
static TELLER: OnceLock<Teller> = OnceLock::new();
static LIST_COMMS: OnceLock<fn() -> Vec<Arc<Comm>>> = OnceLock::new();
static THREADS_MAY_CALL: AtomicBool = AtomicBool::new(false);

pub(crate) fn start(teller: Option<Teller>) {
    check::start();
    if let Some(teller) = teller {
        TELLER.get_or_init(|| teller);
        ferry_os::stack::on_crash(tell_of_crash);
    }
}

/// Says how to find the communicators that the program has handles to.
pub fn find_comms_with(list: fn() -> Vec<Arc<Comm>>) {
    LIST_COMMS.get_or_init(|| list);
}

/// From now on, one thread may call MPI while another waits in it.
pub(crate) fn allow_threads() {
    THREADS_MAY_CALL.store(true, Relaxed);
}

fn comms() -> Vec<Arc<Comm>> {
    let predefined = runtime::world().into_iter().flat_map(|world| [&world.comm_world, &world.comm_self]).cloned();
    predefined.chain(LIST_COMMS.get().into_iter().flat_map(|list| list())).collect()
}

fn tell_of_crash(crash: ferry_os::stack::Crash) {
    let Some(teller) = TELLER.get() else { return };
    teller.tell(Told::Crash(crash.signal));
    crash.walk(|frame| teller.tell(frame_line(frame.module, frame.offset, frame.symbol, frame.is_ours)));
}
