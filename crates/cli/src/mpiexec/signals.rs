//! Signals. mpiexec has no handlers: it blocks the signals it cares about and reads them in its own time.

use std::io;
use std::mem::MaybeUninit;
use std::os::fd::{FromRawFd, OwnedFd};
use std::ptr;

use rustix::process::Signal;

/// Passed on to the ranks, and the job ends.
pub const ENDING: [Signal; 4] = [Signal::HUP, Signal::INT, Signal::QUIT, Signal::TERM];
/// Passed on to the ranks, and no more.
pub const INFORMING: [Signal; 3] = [Signal::USR1, Signal::USR2, Signal::ALARM];

pub struct SignalSet(libc::sigset_t);

impl SignalSet {
    pub fn of(signals: impl IntoIterator<Item = Signal>) -> Self {
        let mut set = MaybeUninit::zeroed();
        // SAFETY: all zeros is a valid set, and the calls write only to it.
        unsafe {
            libc::sigemptyset(set.as_mut_ptr());
            for signal in signals {
                libc::sigaddset(set.as_mut_ptr(), signal.as_raw());
            }
            Self(set.assume_init())
        }
    }

    pub fn block(&self) {
        self.change_mask(libc::SIG_BLOCK);
    }

    pub fn unblock(&self) {
        self.change_mask(libc::SIG_UNBLOCK);
    }

    fn change_mask(&self, how: libc::c_int) {
        // SAFETY: the set is valid.
        unsafe { libc::sigprocmask(how, &self.0, ptr::null_mut()) };
    }

    /// Waits for one of these blocked signals, and tells whether the kernel sent it rather than a process.
    pub fn wait(&self) -> Option<(Signal, bool)> {
        let mut info = MaybeUninit::<libc::siginfo_t>::zeroed();
        // SAFETY: the set is valid, and so is `info`, whether zeroed or filled in.
        let (number, info) = unsafe { (libc::sigwaitinfo(&self.0, info.as_mut_ptr()), info.assume_init()) };
        Some((Signal::from_named_raw(number)?, info.si_code == libc::SI_KERNEL))
    }

    /// A descriptor that is readable while one of these blocked signals is pending.
    pub fn descriptor(&self) -> io::Result<OwnedFd> {
        // SAFETY: the set is valid.
        match unsafe { libc::signalfd(-1, &self.0, libc::SFD_CLOEXEC | libc::SFD_NONBLOCK) } {
            -1 => Err(io::Error::last_os_error()),
            // SAFETY: the descriptor is new.
            fd => Ok(unsafe { OwnedFd::from_raw_fd(fd) }),
        }
    }
}

pub fn unblock_all() {
    SignalSet::of([]).change_mask(libc::SIG_SETMASK);
}

/// Whether mpiexec's parent asked for the signal to be ignored, as `nohup` does.
pub fn is_ignored(signal: Signal) -> bool {
    let mut action = MaybeUninit::<libc::sigaction>::zeroed();
    // SAFETY: the call only fills `action` in, which is valid when zeroed too.
    unsafe {
        libc::sigaction(signal.as_raw(), ptr::null(), action.as_mut_ptr());
        action.assume_init().sa_sigaction == libc::SIG_IGN
    }
}

/// For a blocked signal.
pub fn is_pending(signal: Signal) -> bool {
    let mut pending = SignalSet::of([]).0;
    // SAFETY: the set is valid.
    unsafe { libc::sigpending(&mut pending) == 0 && libc::sigismember(&pending, signal.as_raw()) == 1 }
}

pub fn restore_default(signal: Signal) {
    // SAFETY: the default action runs no code of ours.
    unsafe { libc::signal(signal.as_raw(), libc::SIG_DFL) };
}

/// The shell's exit code for a process that the signal killed.
pub fn exit_code(number: i32) -> u8 {
    128 | number as u8
}

/// For example `signal 11 (SIGSEGV, segmentation fault)`.
pub fn describe(number: i32) -> String {
    let name = match number {
        libc::SIGHUP => "SIGHUP, hang-up",
        libc::SIGINT => "SIGINT, interrupt",
        libc::SIGQUIT => "SIGQUIT",
        libc::SIGILL => "SIGILL, illegal instruction",
        libc::SIGTRAP => "SIGTRAP, breakpoint",
        libc::SIGABRT => "SIGABRT, abort",
        libc::SIGBUS => "SIGBUS, bus error",
        libc::SIGFPE => "SIGFPE, arithmetic error",
        libc::SIGKILL => "SIGKILL, sent by another process or for lack of memory",
        libc::SIGUSR1 => "SIGUSR1",
        libc::SIGSEGV => "SIGSEGV, segmentation fault",
        libc::SIGUSR2 => "SIGUSR2",
        libc::SIGPIPE => "SIGPIPE, broken pipe",
        libc::SIGALRM => "SIGALRM",
        libc::SIGTERM => "SIGTERM",
        libc::SIGXCPU => "SIGXCPU, CPU time limit",
        libc::SIGXFSZ => "SIGXFSZ, file size limit",
        libc::SIGSYS => "SIGSYS, forbidden system call",
        _ => return format!("signal {number}"),
    };
    format!("signal {number} ({name})")
}
