//! MPI runs while the World Model or any session uses it.
//!
//! A launcher can be told only once that a process is done, and a session may be opened at any time. So that waits
//! until the process exits.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Relaxed, Release};

use super::connections;
use super::process::{self, Process};
use crate::error::Result;
use crate::p2p::SendBuffer;
use crate::sync::Mutex;
use crate::{background, ensure, progress, task};

struct Users {
    count: usize,
    /// The id of the process that started MPI. A forked child must leave the launcher alone.
    starter: Option<u32>,
    awaits_exit: bool,
    has_left_job: bool,
}

static USERS: Mutex<Users> = Mutex::new(Users { count: 0, starter: None, awaits_exit: false, has_left_job: false });
static RUNNING: AtomicBool = AtomicBool::new(false);
static RUNNING_UNRECORDED: AtomicBool = AtomicBool::new(false);

/// Whether routines that need MPI to be running may be called.
#[inline(always)]
pub fn is_running() -> bool {
    // The program orders its calls after `MPI_Init` itself.
    RUNNING.load(Relaxed)
}

/// The one test that a routine makes before its body.
#[inline(always)]
pub fn is_running_unrecorded() -> bool {
    RUNNING_UNRECORDED.load(Relaxed)
}

fn set_running(is_running: bool) {
    RUNNING.store(is_running, Release);
    RUNNING_UNRECORDED.store(is_running && !crate::record::is_on(), Release);
}

pub(super) fn has_ever_run() -> bool {
    USERS.lock().starter.is_some()
}

pub(super) fn is_last() -> bool {
    USERS.lock().count == 1
}

pub(crate) fn enter() -> Result<&'static Process> {
    let mut users = USERS.lock();
    ensure!(!users.has_left_job, Other, "MPI cannot start again, since the process is exiting");
    if users.starter.is_none() {
        process::start()?;
        users.starter = Some(std::process::id());
    } else if users.count == 0 {
        process::process().report_use(true)?;
    }
    users.count += 1;
    set_running(true);
    Ok(process::process())
}

pub(super) fn leave() -> Result<()> {
    let mut users = USERS.lock();
    users.count -= 1;
    if users.count > 0 {
        return Ok(());
    }
    background::stop();
    set_running(false);
    // Not sooner, since the program may finalize in an exit handler of its own.
    if !std::mem::replace(&mut users.awaits_exit, true) {
        ferry_os::at_exit(leave_job);
    }
    process::process().report_use(false)
}

/// For a user that has no barrier at its end. If it is the last, nothing else will finish the sends under way.
pub(crate) fn leave_when_quiet() -> Result<()> {
    if let count @ 2.. = &mut USERS.lock().count {
        *count -= 1;
        return Ok(());
    }
    let flushed = task::block_on(SendBuffer::of_process().flush());
    progress::wait_until(|| progress::locked(|local| !local.engine.owes_peers()).then_some(()));
    connections::flush();
    flushed.and(leave())
}

extern "C" fn leave_job() {
    let Some(mut users) = USERS.try_lock() else { return };
    users.awaits_exit = false;
    if users.count == 0 && users.starter == Some(std::process::id()) {
        users.has_left_job = true;
        connections::leave();
        super::fabric::close();
        // Nobody is left to tell, and the launcher reports a rank that it did not hear from.
        let _ = process::process().leave_job();
    }
}
