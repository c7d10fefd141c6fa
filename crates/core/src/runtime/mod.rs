//! Starting and ending MPI in this process.

pub(crate) mod connections;
mod fabric;
pub(crate) mod peers;
mod process;
mod ties;
mod users;

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::{Arc, OnceLock};

pub use peers::{shares_host, shares_memory, shares_segment, slot_of};
pub(crate) use process::limits;
pub use process::{Process, abort, die, is_crowded, job_is_crowded, process, refuse_second_abi, warn};
pub(crate) use ties::Ties;
pub(crate) use users::{enter, leave_when_quiet};
pub use users::{is_running, is_running_unrecorded};

use crate::comm::Comm;
use crate::error::{Error, Result};
use crate::{attribute, diagnosis, dynamic, ensure, error, p2p, task};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum ThreadLevel {
    Single,
    Funneled,
    Serialized,
    Multiple,
}

/// What `MPI_Init` sets up.
pub struct World {
    pub comm_world: Arc<Comm>,
    pub comm_self: Arc<Comm>,
    /// Every level works at no cost to the others, so this is the one asked for.
    pub thread_level: ThreadLevel,
    main_thread: usize,
}

static WORLD: OnceLock<World> = OnceLock::new();
static FINALIZED: AtomicBool = AtomicBool::new(false);

pub fn init(thread_level: ThreadLevel) -> Result<()> {
    ensure!(!is_finalized(), Other, "MPI cannot be initialized again after MPI_Finalize");
    ensure!(!is_initialized(), Other, "MPI is already initialized");
    let (comm_world, comm_self) = Comm::predefined_pair(users::enter()?);
    if thread_level == ThreadLevel::Multiple {
        diagnosis::allow_threads();
    }
    dynamic::meet_parents(&comm_world)?;
    WORLD.get_or_init(|| World { comm_world, comm_self, thread_level, main_thread: ferry_os::thread_id() });
    Ok(())
}

pub fn finalize() -> Result<()> {
    attribute::delete_all(&world()?.comm_self)?;
    attribute::delete_all(&world()?.comm_world)?;
    // Asked again, since a callback may have finalized.
    let world = world()?;
    // Peers may still need us to move data for them, such as that of a send whose request was freed.
    let outcome = task::block_on(async {
        let flushed = p2p::SendBuffer::of_process().flush().await;
        let met = world.comm_world.last_barrier().await;
        flushed.or_else(|error| if error.comes_from_failure() { Ok(()) } else { Err(error) }).and(met)
    });
    let outcome = outcome.and_then(|()| diagnosis::check_leftovers(users::is_last()));
    FINALIZED.store(true, Release);
    if users::is_last() {
        connections::leave();
    }
    outcome.and(users::leave())
}

pub fn is_initialized() -> bool {
    WORLD.get().is_some()
}

pub fn is_finalized() -> bool {
    FINALIZED.load(Acquire)
}

#[cold]
pub fn not_running() -> Error {
    match is_finalized() {
        true => error!(Other, "called after MPI_Finalize"),
        false if !is_running() && users::has_ever_run() => error!(Other, "called after the last MPI_Session_finalize"),
        false => error!(Other, "called before MPI_Init"),
    }
}

pub fn world() -> Result<&'static World> {
    WORLD.get().filter(|_| !is_finalized()).ok_or_else(not_running)
}

#[inline]
pub fn job_is_on_one_host() -> bool {
    process().locals.len() == process().job.size
}

impl World {
    pub fn is_main_thread(&self) -> bool {
        self.main_thread == ferry_os::thread_id()
    }
}
