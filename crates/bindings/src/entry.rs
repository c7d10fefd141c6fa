//! What every exported routine does around its body.

use ferry_core::error::Result;
use ferry_core::runtime;

use crate::raise::{self, Owner};

pub struct Routine {
    pub name: &'static str,
    /// May be called while MPI is not running.
    pub anytime: bool,
}

/// Runs a routine that returns an error code.
#[inline(always)]
pub fn code(routine: &'static Routine, owner: impl FnOnce() -> Owner, body: impl FnOnce() -> Result<()>) -> i32 {
    match run(routine, body) {
        Ok(()) => 0,
        Err(error) => raise::raise(routine, error, owner()),
    }
}

/// Runs an `MPI_T` routine, which has codes of its own and calls no handler. `anytime` then refers to `MPI_T`.
pub fn tool(routine: &'static Routine, _owner: impl FnOnce() -> Owner, body: impl FnOnce() -> Result<()>) -> i32 {
    let ready = if routine.anytime { Ok(()) } else { ferry_core::tool::check_initialized() };
    ready.and_then(|()| body()).map_or_else(|error| raise::tool_code(routine, error), |()| 0)
}

/// Runs a routine that returns a value, which after an error is zero.
#[inline(always)]
pub fn value<T: Default>(
    routine: &'static Routine,
    owner: impl FnOnce() -> Owner,
    body: impl FnOnce() -> Result<T>,
) -> T {
    run(routine, body).unwrap_or_else(|error| {
        raise::raise(routine, error, owner());
        T::default()
    })
}

#[inline(always)]
fn run<T>(routine: &Routine, body: impl FnOnce() -> Result<T>) -> Result<T> {
    if !routine.anytime && !runtime::is_running() {
        return Err(runtime::not_running());
    }
    body()
}

/// Called when the library is loaded. Only the program's own exceptions unwind through MPI: a panic ends the job.
#[unsafe(no_mangle)]
pub extern "C" fn ferry_loaded() {
    std::panic::set_hook(Box::new(|panic| runtime::die(70, format_args!("internal error, please report it: {panic}"))));
}
