//! The limit on the size of a file, and the signal that enforces it.

use std::ffi::c_int;
use std::io::{self, ErrorKind};
use std::mem::zeroed;
use std::ptr::{null, null_mut};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;

use rustix::process::{Resource, getrlimit};

/// `ulimit -f` in bytes. The kernel kills a process that writes or grows a regular file past it.
#[derive(Clone, Copy)]
pub struct SizeLimit(pub u64);

impl SizeLimit {
    pub fn current() -> Self {
        Self(getrlimit(Resource::Fsize).current.unwrap_or(u64::MAX))
    }

    pub fn admit(self, end: u64) -> io::Result<()> {
        let Self(limit) = self;
        let cause = || format!("it takes a file of {end} bytes, and the limit on file size (ulimit -f) is {limit}");
        if end <= limit { Ok(()) } else { Err(io::Error::new(ErrorKind::FileTooLarge, cause())) }
    }
}

static SHIELDED_THREADS: AtomicUsize = AtomicUsize::new(0);

/// Lets writes find a lowered limit by failing. Reading it before each takes a fifth of a short write's time.
#[derive(Clone, Copy, PartialEq)]
pub struct Shield(());

impl Shield {
    /// `None` if the program has a handler for `SIGXFSZ`, which must not hear of our writes.
    pub fn raise() -> Option<Self> {
        let ours = on_signal as *const () as libc::sighandler_t;
        // SAFETY: all zero is an action with no flags, and the handler does only what a handler may.
        unsafe {
            let mut action: libc::sigaction = zeroed();
            libc::sigaction(libc::SIGXFSZ, null(), &mut action);
            if action.sa_sigaction == libc::SIG_DFL {
                (action.sa_sigaction, action.sa_flags) = (ours, libc::SA_RESTART);
                libc::sigaction(libc::SIGXFSZ, &action, null_mut());
            }
            [ours, libc::SIG_IGN].contains(&action.sa_sigaction).then_some(Self(()))
        }
    }

    pub fn over<T>(self, writes: impl FnOnce() -> T) -> T {
        SHIELDED_THREADS.fetch_add(1, SeqCst);
        let result = writes();
        SHIELDED_THREADS.fetch_sub(1, SeqCst);
        result
    }
}

/// The program's own writes end it as before.
extern "C" fn on_signal(signal: c_int) {
    if SHIELDED_THREADS.load(SeqCst) == 0 {
        // SAFETY: neither takes a pointer, and a handler may call both.
        unsafe {
            libc::signal(signal, libc::SIG_DFL);
            libc::raise(signal);
        }
    }
}
