//! Starting one process, as `posix_spawn` does but with binding, limits and a tie to its parent's life.
//!
//! The child borrows the parent's memory until it calls `exec`, which saves copying page tables for every rank.

use std::convert::Infallible;
use std::ffi::{CStr, OsString, c_char, c_int, c_void};
use std::os::fd::{AsRawFd, BorrowedFd, RawFd};
use std::os::unix::ffi::OsStrExt;
use std::{env, io, ptr};

use ferry_os::topology::CpuSet;
use rustix::io::FdFlags;
use rustix::process::{self, Pid, Resource, Rlimit, Signal};

use super::signals;

const STACK_BYTES: usize = 64 << 10;

pub struct Process<'a> {
    pub executable: &'a CStr,
    pub args: &'a [&'a CStr],
    pub variables: &'a [&'a CStr],
    pub wdir: Option<&'a CStr>,
    /// Descriptors and the numbers they get in the child, applied in order.
    pub descriptors: &'a [(BorrowedFd<'a>, RawFd)],
    pub affinity: Option<CpuSet>,
    pub open_files: Rlimit,
}

/// What parent and child share.
struct Handover<'a> {
    process: &'a Process<'a>,
    parent: Pid,
    argv: Vec<*const c_char>,
    envp: Vec<*const c_char>,
    error: Option<io::Error>,
}

impl Process<'_> {
    pub fn start(&self) -> io::Result<Pid> {
        let pointers = |strings: &[&CStr]| strings.iter().map(|string| string.as_ptr()).chain([ptr::null()]).collect();
        let (argv, envp) = (pointers(self.args), pointers(self.variables));
        let mut handover = Handover { process: self, parent: process::getpid(), argv, envp, error: None };
        // For a script without `#!`, execvpe copies argv to the stack. The element type aligns the stack.
        let mut stack = Vec::<u128>::with_capacity(STACK_BYTES / size_of::<u128>() + self.args.len());
        let top = stack.spare_capacity_mut().as_mut_ptr_range().end;
        let flags = libc::CLONE_VM | libc::CLONE_VFORK | libc::SIGCHLD;
        // SAFETY: CLONE_VFORK suspends this process's only thread until the child has left `stack` and `handover`.
        let pid = unsafe { libc::clone(child_main, top.cast(), flags, (&raw mut handover).cast()) };
        let pid = Pid::from_raw(pid.max(0)).ok_or_else(io::Error::last_os_error)?;
        handover.error.map_or(Ok(pid), Err)
    }
}

extern "C" fn child_main(handover: *mut c_void) -> c_int {
    // SAFETY: `start` passes its `Handover`, and is suspended.
    let handover = unsafe { &mut *handover.cast::<Handover<'_>>() };
    handover.error = become_program(handover).err();
    127
}

/// Runs in the parent's memory, so it only makes system calls.
fn become_program(handover: &Handover<'_>) -> io::Result<Infallible> {
    let wanted = handover.process;
    process::set_parent_process_death_signal(Some(Signal::KILL))?;
    if process::getppid() != Some(handover.parent) {
        return Err(rustix::io::Errno::SRCH.into());
    }
    wanted.descriptors.iter().try_for_each(|&(fd, number)| pass_on(fd, number))?;
    wanted.wdir.map(process::chdir).transpose()?;
    process::setrlimit(Resource::Nofile, wanted.open_files)?;
    if let Some(mask) = &wanted.affinity {
        // Binding only adds speed, and some sandboxes forbid it.
        let _ = rustix::thread::sched_setaffinity(None, mask);
    }
    signals::restore_default(Signal::PIPE);
    signals::unblock_all();
    // SAFETY: both arrays hold C strings that `wanted` keeps alive, and end with a null pointer.
    unsafe { libc::execvpe(wanted.executable.as_ptr(), handover.argv.as_ptr(), handover.envp.as_ptr()) };
    Err(io::Error::last_os_error())
}

fn pass_on(fd: BorrowedFd<'_>, number: RawFd) -> io::Result<()> {
    if fd.as_raw_fd() == number {
        return Ok(rustix::io::fcntl_setfd(fd, FdFlags::empty())?);
    }
    // SAFETY: this changes only the child's own table of descriptors.
    if unsafe { libc::dup2(fd.as_raw_fd(), number) } == -1 { Err(io::Error::last_os_error()) } else { Ok(()) }
}

/// For a launcher that acts for another process, and so starts its ranks from that one's variables.
///
/// # Safety
/// This process has one thread.
pub unsafe fn replace_environment(variables: Vec<(OsString, OsString)>) {
    let settable = variables.into_iter().filter(|(name, _)| !name.as_bytes().contains(&b'='));
    // SAFETY: the caller's promise.
    unsafe {
        libc::clearenv();
        settable.for_each(|(name, value)| env::set_var(name, value));
    }
}
