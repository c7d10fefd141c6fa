//! What every exported routine does around its body.

use ferry_core::error::Result;
use ferry_core::{record, runtime};

use crate::handle::{Kind, Ref};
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
        Admission::Refuse => Err(runtime::not_running()),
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
    if record::wants_call() {
        return record(routine);
    }
    let ready = if routine.anytime { Ok(()) } else { ferry_core::tool::check_initialized() };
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
        Admission::Refuse => Err(runtime::not_running()),
    };
    outcome.unwrap_or_else(|error| {
        raise::raise(routine, error, owner());
        T::default()
    })
}

/// Answers a query for a size or a rank, if nothing is amiss. It calls nothing, so it needs no stack frame.
///
/// # Safety
/// `result` is null or the place of an int.
#[inline(always)]
pub unsafe fn answer<T: Kind>(handle: i64, result: *mut u8, query: impl FnOnce(&T) -> usize) -> bool {
    let object = Ref::<T>::cached(handle).filter(|_| runtime::is_running_unrecorded() && !result.is_null());
    // SAFETY: the caller's promise.
    object.map(|object| unsafe { result.cast::<i32>().write_unaligned(query(&object) as i32) }).is_some()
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
        if runtime::is_running_unrecorded() {
            return Admission::Run;
        }
        std::hint::cold_path();
    }
    if routine.is_recorded && record::wants_call() {
        Admission::Record
    } else if routine.anytime || runtime::is_running() {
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
    let _call = record::enter(routine.number, routine.name);
    again()
}

/// Called when the library is loaded. Only the program's own exceptions unwind through MPI: a panic ends the job.
#[unsafe(no_mangle)]
pub extern "C" fn ferry_loaded() {
    ferry_core::diagnosis::find_comms_with(crate::handle::all);
    std::panic::set_hook(Box::new(|panic| runtime::die(70, format_args!("internal error, please report it: {panic}"))));
    record::start();
}
