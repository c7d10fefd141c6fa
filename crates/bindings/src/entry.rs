//! What every exported routine does around its body.

use ferry_core::error::Result;

use crate::LIBRARY;
use crate::raise::{self, Owner};

pub struct Routine {
    pub name: &'static str,
    /// May be called while MPI is not running.
    pub anytime: bool,
    pub number: u16,
    pub is_recorded: bool,
}

/// Runs a routine that returns an error code.
#[inline(always)]
pub fn code(
    routine: &'static Routine,
    owner: impl FnOnce() -> Owner,
    record: impl FnOnce(&Routine) -> i32,
    body: impl FnOnce() -> Result<()>,
) -> i32 {
    let outcome = match admit(routine) {
        Admission::Run => body(),
        Admission::Record => return record(routine),
        Admission::Refuse => Err(LIBRARY.not_running()),
    };
    match outcome {
        Ok(()) => 0,
        Err(error) => raise::raise(routine, error, owner()),
    }
}

/// Runs an `MPI_T` routine, which has codes of its own and calls no handler. `anytime` then refers to `MPI_T`.
pub fn tool(
    routine: &'static Routine,
    _owner: impl FnOnce() -> Owner,
    record: impl FnOnce(&Routine) -> i32,
    body: impl FnOnce() -> Result<()>,
) -> i32 {
    if LIBRARY.tools.recorder.wants_call() {
        return record(routine);
    }
    let ready = if routine.anytime { Ok(()) } else { LIBRARY.tools.interface.check_initialized() };
    ready.and_then(|()| body()).map_or_else(|error| raise::tool_code(routine, error), |()| 0)
}

/// Runs a routine that returns a value, which after an error is zero.
#[inline(always)]
pub fn value<T: Default>(
    routine: &'static Routine,
    owner: impl FnOnce() -> Owner,
    record: impl FnOnce(&Routine) -> T,
    body: impl FnOnce() -> Result<T>,
) -> T {
    let outcome = match admit(routine) {
        Admission::Run => body(),
        Admission::Record => return record(routine),
        Admission::Refuse => Err(LIBRARY.not_running()),
    };
    outcome.unwrap_or_else(|error| {
        raise::raise(routine, error, owner());
        T::default()
    })
}

enum Admission {
    Run,
    Record,
    Refuse,
}

/// The test that MPI is running doubles as the switch for recording.
#[inline(always)]
fn admit(routine: &Routine) -> Admission {
    if !routine.anytime {
        if LIBRARY.is_running_unrecorded() {
            return Admission::Run;
        }
        std::hint::cold_path();
    }
    if routine.is_recorded && LIBRARY.tools.recorder.wants_call() {
        Admission::Record
    } else if routine.anytime || LIBRARY.is_running() {
        Admission::Run
    } else {
        Admission::Refuse
    }
}

/// `again` calls the exported routine once more, which then runs its body. So no body is compiled twice.
///
/// Make `again` only in the branch that calls this: making it stores all the arguments to the stack.
#[cold]
#[inline(never)]
pub fn recorded<T>(routine: &Routine, again: impl FnOnce() -> T) -> T {
    let _call = LIBRARY.tools.recorder.enter(routine.number, routine.name);
    again()
}

/// Called when the library is loaded. Only the program's own exceptions unwind through MPI: a panic ends the job.
#[unsafe(no_mangle)]
pub extern "C" fn ferry_loaded() {
    crate::ALLOCATOR.favour_this_thread();
    std::panic::set_hook(Box::new(|panic| match panic.payload().downcast_ref::<ferry_device::Error>() {
        Some(cause) => raise::fatal("a transfer cannot go on", &ferry_core::error!(Other, "{cause}")),
        None => LIBRARY.launcher.die(70, format_args!("internal error, please report it: {panic}")),
    }));
    LIBRARY.launcher.refuse_second_abi();
    LIBRARY.tools.recorder.start(&LIBRARY.launcher);
}
