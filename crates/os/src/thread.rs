//! Threads of the library's own.

use std::fs::{self, DirEntry};
use std::io;
use std::mem::MaybeUninit;
use std::thread::{Builder, JoinHandle};

/// Starts a thread with every signal blocked, so that the program's handlers never run on it.
pub fn spawn_without_signals(name: &str, work: impl FnOnce() + Send + 'static) -> io::Result<JoinHandle<()>> {
    let (mut all, mut before) = (MaybeUninit::uninit(), MaybeUninit::uninit());
    // SAFETY: each set is filled before it is read. A new thread inherits the mask of its parent.
    unsafe {
        libc::sigfillset(all.as_mut_ptr());
        libc::pthread_sigmask(libc::SIG_SETMASK, all.as_ptr(), before.as_mut_ptr());
    }
    let thread = Builder::new().name(name.into()).spawn(work);
    // SAFETY: the call above filled this set.
    unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, before.as_ptr(), std::ptr::null_mut()) };
    thread
}

/// How many threads this process has, other than those named `ferry/...`. The program's threads inherit the name of its
/// file, which has no slash.
pub fn program_threads() -> io::Result<usize> {
    let is_ours = |task: &DirEntry| fs::read(task.path().join("comm")).is_ok_and(|name| name.starts_with(b"ferry/"));
    let tasks = fs::read_dir("/proc/self/task")?.collect::<io::Result<Vec<_>>>()?;
    Ok(tasks.iter().filter(|task| !is_ours(task)).count())
}
