//! Gives an error to its handler.

use std::sync::Arc;

use ferry_core::comm::Comm;
use ferry_core::error::{Action, Class, Code, Errhandler, Error, Raises, Target};
use ferry_core::file::File;

use crate::LIBRARY;
use crate::abi::{Constant, c};
use crate::argument::{Decode, Source};
use crate::codes::{self, number};
use crate::entry::Routine;
use crate::handle::{self, HandleKind, Ref};

/// The `owner` kinds of `api/kinds.txt`.
#[allow(non_camel_case_types)]
pub mod kind {
    pub type comm = ferry_core::comm::Comm;
    pub type session = ferry_core::session::Session;
    pub type win = ferry_core::window::Window;
    pub type file = ferry_core::file::File;
}

/// A kind of object with an error handler.
pub trait Owns: HandleKind + Raises {
    const TARGET: Target;

    /// Who gets the error where the handle itself is bad. `None` means `MPI_COMM_SELF`.
    fn stand_in() -> Option<Arc<dyn Raises>> {
        None
    }
}

impl Owns for Comm {
    const TARGET: Target = Target::Communicator;
}

impl Owns for ferry_core::session::Session {
    const TARGET: Target = Target::Session;
}

impl Owns for kind::win {
    const TARGET: Target = Target::Window;
}

impl Owns for File {
    const TARGET: Target = Target::File;

    fn stand_in() -> Option<Arc<dyn Raises>> {
        Some(LIBRARY.no_file.clone())
    }
}

/// The argument whose handler gets a routine's errors. It is looked up only when there is one.
pub struct Owner {
    raw: i64,
    find: fn(i64) -> Option<Arc<dyn Raises>>,
}

impl Owner {
    pub const NONE: Owner = Owner { raw: 0, find: |_| None };

    pub fn null<T: Owns>() -> Owner {
        Owner { raw: 0, find: |_| T::stand_in() }
    }

    /// # Safety
    /// A pointer must be null or readable.
    #[inline(always)]
    pub unsafe fn of<T: Owns>(argument: impl Source) -> Owner {
        let find = |raw| Ref::<T>::decode(raw).map_or_else(|_| T::stand_in(), |object| Some(object.share() as _));
        // SAFETY: the caller's promise.
        Owner { raw: unsafe { argument.value_or_zero() }, find }
    }
}

/// Returns the code for the routine to return.
#[cold]
#[inline(never)]
pub fn raise(routine: &Routine, error: Error, owner: Owner) -> i32 {
    LIBRARY.tools.diagnosis.note_error();
    // A handle that outlived MPI_Finalize has no handler any more.
    let named = || (routine.anytime || LIBRARY.is_running()).then(|| (owner.find)(owner.raw)).flatten();
    match error.owner().or_else(named).or_else(comm_self) {
        Some(owner) => invoke(routine.name, error, owner),
        None if Errhandler::initial().action == Action::Return => {
            codes::remember(routine.name, &error);
            number(error.code())
        }
        None => fatal(routine.name, &error),
    }
}

fn comm_self() -> Option<Arc<dyn Raises>> {
    LIBRARY.world().ok().map(|world| world.comm_self.clone() as _)
}

/// For the error of an operation whose end no routine reports.
pub fn raise_in(name: &'static str, error: Error) -> i32 {
    raise(&Routine { name, anytime: false, number: 0, is_recorded: false }, error, Owner::NONE)
}

/// For an error that no call returns yet. It ends the job if the handler would.
pub fn end_if_fatal(routine: &str, error: &Error) {
    LIBRARY.tools.diagnosis.note_error();
    let handler = error.owner().or_else(comm_self).map_or_else(Errhandler::initial, |owner| owner.handler().get());
    if handler.action == Action::Abort {
        fatal(routine, error);
    }
}

pub fn tool_code(routine: &Routine, error: Error) -> i32 {
    let is_own = matches!(error.code(), Code::Class(class) if class.name().starts_with("MPI_T_"));
    let error = if is_own { error } else { error.reclassified(Class::ToolInvalid) };
    codes::remember(routine.name, &error);
    number(error.code())
}

/// Calls the object's handler, holding nothing: it may `longjmp` or throw.
pub fn invoke(routine: &str, error: Error, owner: Arc<dyn Raises>) -> i32 {
    let code = number(error.code());
    let action = owner.handler().get().action;
    codes::remember(routine, &error);
    match action {
        Action::Abort => fatal(routine, &error),
        Action::Return => {}
        Action::Call { target, function, in_fortran } => {
            // Little-endian, so a 32-bit handle is the start of this.
            let mut handle = handle::existing(owner.identity(), null_handle(target));
            if in_fortran {
                handle = handle::to_int(null_handle(target), handle).into();
            }
            drop((error, owner));
            // SAFETY: the program registered this address as a handler for this kind of object.
            unsafe {
                let function: unsafe extern "C-unwind" fn(*mut i64, *mut i32, ...) = std::mem::transmute(function);
                function(&mut handle, &mut { code }, std::ptr::null::<u8>());
            }
        }
    }
    code
}

fn null_handle(target: Target) -> Constant {
    match target {
        Target::Communicator => c::COMM_NULL,
        Target::Window => c::WIN_NULL,
        Target::File => c::FILE_NULL,
        Target::Session => c::SESSION_NULL,
    }
}

pub fn fatal(routine: &str, error: &Error) -> ! {
    LIBRARY
        .launcher
        .die(number(error.code()).max(1), format_args!("{routine}: {error} ({})", codes::describe(error.code())))
}
