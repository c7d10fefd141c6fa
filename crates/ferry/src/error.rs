//! Errors, and the ways to call a routine that returns one.

use std::ffi::{CStr, CString, c_char, c_int};
use std::fmt::{self, Debug, Display};

use crate::raw::*;

/// What every call returns.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// An error class of MPI's, with the cause in words.
///
/// ```
/// # fn main() -> ferry::Result<()> {
/// let world = ferry::init()?;
/// let error = world.send(&1.0, world.size(), 0).unwrap_err();
/// assert_eq!(error.class(), ferry::raw::MPI_ERR_RANK);
/// # Ok(()) }
/// ```
#[derive(Clone)]
pub struct Error(Box<(c_int, String)>);

/// The errors that programs most often act on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A message was longer than its buffer.
    Truncated,
    /// A message cannot be of the type that was asked for.
    WrongType,
    /// A process that takes part has failed.
    ProcessFailed,
    /// The communicator was revoked.
    Revoked,
    /// See [`Error::class`].
    Other,
}

impl Error {
    #[cold]
    #[inline(never)]
    pub(crate) fn new(class: c_int, cause: impl Display) -> Self {
        Self(Box::new((class, cause.to_string())))
    }

    #[cold]
    #[inline(never)]
    pub(crate) fn of_code(code: c_int) -> Self {
        let (mut class, mut text) = (MPI_ERR_UNKNOWN, [0_u8; MPI_MAX_ERROR_STRING as usize]);
        // SAFETY: any thread may call these at any time, and the string has room.
        unsafe {
            MPI_Error_class(code, &mut class);
            MPI_Error_string(code, text.as_mut_ptr().cast(), &mut 0);
        }
        Self::new(class, text_in(&text))
    }

    /// A constant such as [`MPI_ERR_RANK`].
    pub fn class(&self) -> i32 {
        self.0.0
    }

    /// The class, for a `match`.
    pub fn kind(&self) -> ErrorKind {
        match self.class() {
            MPI_ERR_TRUNCATE => ErrorKind::Truncated,
            MPI_ERR_TYPE => ErrorKind::WrongType,
            MPIX_ERR_PROC_FAILED | MPIX_ERR_PROC_FAILED_PENDING => ErrorKind::ProcessFailed,
            MPIX_ERR_REVOKED => ErrorKind::Revoked,
            _ => ErrorKind::Other,
        }
    }
}

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.1)
    }
}

/// It is what `main` prints.
impl Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Display::fmt(self, f)
    }
}

impl std::error::Error for Error {}

#[inline(always)]
pub(crate) fn check(code: c_int) -> Result<()> {
    if code == MPI_SUCCESS { Ok(()) } else { Err(Error::of_code(code)) }
}

/// Like `output`, and the routine must set the request whenever it succeeds.
#[inline(always)]
pub(crate) unsafe fn new_request(start: impl FnOnce(*mut MPI_Request) -> c_int) -> Result<MPI_Request> {
    let mut request = std::mem::MaybeUninit::uninit();
    // SAFETY: the caller's promise.
    check(start(request.as_mut_ptr())).map(|()| unsafe { request.assume_init() })
}

/// For a routine with one output.
#[inline(always)]
pub(crate) fn output<T: Default>(call: impl FnOnce(*mut T) -> c_int) -> Result<T> {
    let mut value = T::default();
    check(call(&mut value)).map(|()| value)
}

/// A value that is too large becomes one that MPI refuses, and never a wildcard.
#[inline(always)]
pub(crate) fn int(value: usize) -> c_int {
    value.min(c_int::MAX as usize) as c_int
}

pub(crate) fn ints(values: &[usize]) -> Result<Vec<c_int>> {
    ensure!(values.len() < c_int::MAX as usize, MPI_ERR_ARG, "{} entries are too many", values.len());
    Ok(values.iter().copied().map(int).collect())
}

pub(crate) fn c_string(text: impl Into<Vec<u8>>) -> Result<CString> {
    CString::new(text).map_err(|cause| Error::new(MPI_ERR_ARG, cause))
}

/// For a routine that writes a string of at most `room` bytes.
pub(crate) fn text_output(room: c_int, call: impl FnOnce(*mut c_char) -> c_int) -> Result<String> {
    let mut text = vec![0_u8; room as usize + 1];
    check(call(text.as_mut_ptr().cast())).map(|()| text_in(&text))
}

fn text_in(bytes: &[u8]) -> String {
    CStr::from_bytes_until_nul(bytes).unwrap_or_default().to_string_lossy().into()
}

/// For when MPI may still touch memory that is about to be freed.
#[cold]
pub(crate) fn abort(cause: impl Display) -> ! {
    eprintln!("ferry: aborting, since {cause} while MPI still used its borrowed memory");
    std::process::abort()
}

macro_rules! ensure {
    ($condition:expr, $class:ident, $($cause:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err($crate::Error::new($crate::raw::$class, format_args!($($cause)+)));
        }
    };
}

pub(crate) use ensure;
