//! Loading a C library at run time, and declaring its interface so that a test can compare that with its headers.

use std::env;
use std::ffi::{CStr, OsStr, c_char, c_void};
use std::io;
use std::mem::zeroed;
use std::ptr::null_mut;

use ferry_os::Library;

pub type Any = *mut c_void;
pub type Unused = *const c_void;

macro_rules! constants {
    ($($name:ident: $type:ty = $value:expr;)*) => {
        $(pub const $name: $type = $value;)*

        #[cfg(test)]
        pub const CONSTANTS: &[(&str, u64)] = &[$((stringify!($name), $name as u64)),*];
    };
}

macro_rules! structures {
    ($($name:ident { $($field:ident: $type:ty),* $(,)? })*) => {
        $(#[repr(C)] pub struct $name { $(pub $field: $type),* })*

        /// Structure, field, offset and size.
        #[cfg(test)]
        pub const FIELDS: &[(&str, &str, usize, usize)] = &[
            $($((stringify!($name), stringify!($field), std::mem::offset_of!($name, $field), size_of::<$type>()),)*)*
        ];
    };
}

pub(super) use {constants, structures};

pub fn load(file: &OsStr) -> io::Result<Library> {
    keeping_signal_handlers(|| Library::load(file))
        .map_err(|cause| io::Error::other(format!("it cannot be loaded: {cause}")))
}

/// # Safety
/// `string` is null or a C string.
pub unsafe fn text(string: *const c_char) -> String {
    // SAFETY: as promised.
    if string.is_null() { String::new() } else { unsafe { CStr::from_ptr(string) }.to_string_lossy().into_owned() }
}

/// UCX and the PSM libraries take over these signals merely by being loaded.
pub fn keeping_signal_handlers<T>(load: impl FnOnce() -> T) -> T {
    use libc::{SIGABRT, SIGBUS, SIGFPE, SIGHUP, SIGILL, SIGINT, SIGSEGV, SIGTERM};
    // SAFETY: each action is one that the system gave for that signal.
    unsafe {
        let before = [SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT, SIGHUP, SIGINT, SIGTERM].map(|signal| {
            let mut action = zeroed();
            libc::sigaction(signal, null_mut(), &mut action);
            (signal, action)
        });
        let loaded = load();
        for (signal, action) in before {
            libc::sigaction(signal, &action, null_mut());
        }
        loaded
    }
}

/// Sets those of the variables that the user has not, while a library reads them. The program never sees them, nor does
/// another job that it starts.
pub fn with_defaults<T>(variables: &[(&str, impl AsRef<OsStr>)], read: impl FnOnce() -> T) -> T {
    let unset: Vec<_> = variables.iter().filter(|(name, _)| env::var_os(name).is_none()).collect();
    // SAFETY: these libraries take such settings in no other way, and themselves set variables as they start. So MPI
    // must not be started while another thread reads the environment.
    unsafe {
        unset.iter().for_each(|(name, value)| env::set_var(name, value));
        let outcome = read();
        unset.iter().for_each(|(name, _)| env::remove_var(name));
        outcome
    }
}
