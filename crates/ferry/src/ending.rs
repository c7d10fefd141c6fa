//! Ending MPI: when the process exits, or when C or Fortran code does it first.

use std::ffi::{c_int, c_void};
use std::ptr::null_mut;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, MutexGuard};

use crate::error::{check, ensure, output};
use crate::raw::*;
use crate::{Result, lock};

unsafe extern "C" {
    safe fn on_exit(function: extern "C" fn(c_int, *mut c_void), argument: *mut c_void) -> c_int;
    safe fn _exit(code: c_int) -> !;
}

/// What this crate has to end.
pub(crate) struct Started {
    /// A forked child must end nothing.
    process: Option<u32>,
    pub has_world: bool,
    pub sessions: Vec<MPI_Session>,
}

static STARTED: Mutex<Started> = Mutex::new(Started { process: None, has_world: false, sessions: Vec::new() });
static HAS_ENDED: AtomicBool = AtomicBool::new(false);

/// A handle that is dropped from then on is leaked, since MPI takes no more calls.
pub(crate) fn has_ended() -> bool {
    HAS_ENDED.load(Relaxed)
}

/// Whether a handle that is being dropped may make a collective call. In a panic, the other ranks would not join it.
pub(crate) fn may_free_collectively() -> bool {
    !std::thread::panicking() && !has_ended()
}

/// Held while MPI starts. The exit handler is set after that, so that it runs before the library's own.
pub(crate) struct Starting(pub MutexGuard<'static, Started>);

pub(crate) fn starting() -> Result<Starting> {
    ensure!(!has_ended(), MPI_ERR_OTHER, "MPI has been finalized");
    Ok(Starting(lock(&STARTED)))
}

impl Drop for Starting {
    fn drop(&mut self) {
        extern "C" fn at_exit(code: c_int, _: *mut c_void) {
            if code == 0 && !std::thread::panicking() {
                end();
            }
        }
        if (self.0.has_world || !self.0.sessions.is_empty()) && self.0.process.replace(std::process::id()).is_none() {
            on_exit(at_exit, null_mut());
        }
    }
}

/// Has `MPI_Finalize` call `release`, whoever calls that. The caller must be allowed to call MPI.
pub(crate) unsafe fn follow_the_world() -> Result<()> {
    unsafe extern "C" fn deleted(_: MPI_Comm, _: c_int, _: *mut c_void, _: *mut c_void) -> c_int {
        // SAFETY: MPI still takes calls from this thread. A session may go on using what `release` frees.
        unsafe {
            if !HAS_ENDED.swap(true, Relaxed) && lock(&STARTED).sessions.is_empty() {
                release();
            }
        }
        MPI_SUCCESS
    }
    // SAFETY: the caller's promise. The attribute keeps its key alive.
    unsafe {
        let mut key = output(|key| MPI_Comm_create_keyval(None, Some(deleted), key, null_mut()))?;
        check(MPI_Comm_set_attr(MPI_COMM_SELF, key, null_mut()))?;
        check(MPI_Comm_free_keyval(&mut key))
    }
}

/// Lets go of all that the crate keeps for itself. The caller must be allowed to call MPI, and be the last to use these.
unsafe fn release() {
    // SAFETY: the caller's promise.
    unsafe {
        crate::request::finish_unowned();
        crate::plain::free_struct_types();
        crate::op::free_key();
    }
}

pub(crate) fn end() {
    let mut started = lock(&STARTED);
    if started.process.take() != Some(std::process::id()) {
        return;
    }
    let has_world = !HAS_ENDED.swap(true, Relaxed) && started.has_world;
    let sessions = std::mem::take(&mut started.sessions);
    drop(started);
    // SAFETY: the process is exiting, and has made its last call.
    let codes = unsafe {
        if has_world || !sessions.is_empty() {
            release();
        }
        let mut codes = Vec::from_iter(sessions.into_iter().map(|mut session| MPI_Session_finalize(&mut session)));
        codes.extend(has_world.then(|| MPI_Finalize()));
        codes
    };
    if let Err(error) = codes.into_iter().try_for_each(check) {
        eprintln!("ferry: MPI did not end well: {error}");
        _exit(1);
    }
}
