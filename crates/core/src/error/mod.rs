//! Errors are values with a code and a chain of causes. The entry point gives them to a handler, last of all.

mod added;
mod class;
mod handler;

use std::fmt::{self, Display};
use std::sync::Arc;

pub use added::AddedErrors;
pub use class::Class;
use ferry_datatype::TypeError;
use ferry_engine::Fault;
pub use handler::{Action, Errhandler, HandlerSlot, Raises, Target};

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What a routine or a callback returns.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Code {
    Success,
    Class(Class),
    /// The nth class or code that the program added.
    Added(u32),
    /// Any other number, as a callback returned it.
    Unknown(i32),
}

impl From<Class> for Code {
    fn from(class: Class) -> Self {
        Code::Class(class)
    }
}

#[derive(Clone)]
pub struct Error(Box<Details>);

#[derive(Clone)]
struct Details {
    code: Code,
    message: String,
    owner: Option<Arc<dyn Raises>>,
}

impl Error {
    #[cold]
    #[inline(never)]
    pub fn new(code: impl Into<Code>, cause: impl Display) -> Self {
        Self(Box::new(Details { code: code.into(), message: cause.to_string(), owner: None }))
    }

    pub fn code(&self) -> Code {
        self.0.code
    }

    pub fn is(&self, class: Class) -> bool {
        self.0.code == Code::Class(class)
    }

    /// Puts `context` before the causes so far.
    #[cold]
    #[inline(never)]
    pub fn context(mut self, context: impl Display) -> Self {
        self.0.message = format!("{context}: {}", self.0.message);
        self
    }

    /// Names the argument at fault, and its value.
    #[cold]
    #[inline(never)]
    pub fn argument(self, name: impl Display, value: impl Display) -> Self {
        self.context(format_args!("{name} is {value}"))
    }

    pub fn reclassified(mut self, class: Class) -> Self {
        self.0.code = class.into();
        self
    }

    /// Sends the error to this object's handler, not to that of the routine's own argument.
    pub fn raised_on(mut self, owner: Arc<dyn Raises>) -> Self {
        self.0.owner = Some(owner);
        self
    }

    pub fn owner(&self) -> Option<Arc<dyn Raises>> {
        self.0.owner.clone()
    }
}

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.message)
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}: {self}", self.0.code)
    }
}

/// `error!(Rank, "dest is {dest}: …")` is an error of that class.
#[macro_export]
macro_rules! error {
    ($class:ident, $($message:tt)+) => {
        $crate::error::Error::new($crate::error::Class::$class, format_args!($($message)+))
    };
}

/// Returns an [`error!`] unless the condition holds.
#[macro_export]
macro_rules! ensure {
    ($condition:expr, $($error:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err($crate::error!($($error)+));
        }
    };
}

impl From<Fault> for Error {
    #[cold]
    fn from(fault: Fault) -> Self {
        match fault {
            Fault::Truncated { sent, room } if sent < room => {
                error!(
                    NotSame,
                    "the ranks' sizes differ: {sent} bytes came where this rank's arguments call for {room}"
                )
            }
            Fault::Truncated { sent, room } => {
                error!(Truncate, "a message of {sent} bytes was truncated: the receive buffer holds {room}")
            }
            Fault::Mismatch => error!(NotSame, "the ranks' collective calls differ"),
            Fault::OutOfMemory => error!(NoMem, "no memory for a temporary buffer"),
            Fault::PeerFailed => error!(ProcFailed, "a process that takes part has failed"),
            Fault::Revoked => error!(Revoked, "the communicator was revoked"),
        }
    }
}

impl From<TypeError> for Error {
    #[cold]
    fn from(error: TypeError) -> Self {
        Error::new(if matches!(error, TypeError::OutOfMemory) { Class::NoMem } else { Class::Arg }, error)
    }
}
