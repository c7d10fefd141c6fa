//! Starting and ending MPI in this process.

mod process;

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::{Arc, OnceLock};
use std::thread::ThreadId;

use ferry_engine::Peer;
pub use process::{Process, abort, die, is_crowded, process};

use crate::comm::Comm;
use crate::error::{Error, Result};
use crate::{ensure, error, p2p, task};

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
    main_thread: ThreadId,
}

static WORLD: OnceLock<World> = OnceLock::new();
static FINALIZED: AtomicBool = AtomicBool::new(false);
static RUNNING: AtomicBool = AtomicBool::new(false);

pub fn init(thread_level: ThreadLevel) -> Result<()> {
    ensure!(!is_finalized(), Other, "MPI cannot be initialized again after MPI_Finalize");
    ensure!(!is_initialized(), Other, "MPI is already initialized");
    let (comm_world, comm_self) = Comm::predefined_pair(process::start()?);
    WORLD.get_or_init(|| World { comm_world, comm_self, thread_level, main_thread: std::thread::current().id() });
    RUNNING.store(true, Release);
    Ok(())
}

pub fn finalize() -> Result<()> {
    let world = world()?;
    // Peers may still need us to move data for them, such as that of a send whose request was freed.
    let outcome = task::block_on(async {
        p2p::SendBuffer::of_process().flush().await?;
        world.comm_world.last_barrier().await
    });
    RUNNING.store(false, Release);
    FINALIZED.store(true, Release);
    outcome.and(process().leave_job())
}

pub fn is_initialized() -> bool {
    WORLD.get().is_some()
}

pub fn is_finalized() -> bool {
    FINALIZED.load(Acquire)
}

/// Whether routines that need MPI to be running may be called.
#[inline(always)]
pub fn is_running() -> bool {
    // The program orders its calls after `MPI_Init` itself.
    RUNNING.load(Relaxed)
}

#[cold]
pub fn not_running() -> Error {
    if is_finalized() { error!(Other, "called after MPI_Finalize") } else { error!(Other, "called before MPI_Init") }
}

pub fn world() -> Result<&'static World> {
    WORLD.get().filter(|_| !is_finalized()).ok_or_else(not_running)
}

/// Whether that process runs on this host. Nothing else decides it.
pub fn shares_host(_peer: Peer) -> bool {
    true
}

pub fn job_is_on_one_host() -> bool {
    (0..process().job.size).all(|rank| shares_host(Peer(rank as u32)))
}

impl World {
    pub fn is_main_thread(&self) -> bool {
        self.main_thread == std::thread::current().id()
    }
}

/// Whether the peer maps this job's shared memory.
pub fn shares_segment(peer: Peer) -> bool {
    peer.index() < process().job.size
}
