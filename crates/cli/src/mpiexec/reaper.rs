//! Collecting children that have exited, and ending those that have not, down to the last descendant.

use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use rustix::process::{self, Pid, Signal, WaitId, WaitIdOptions, WaitOptions, WaitStatus};
use serde::{Deserialize, Serialize};

use super::processes;
use super::signals::SignalSet;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Exit {
    Code(u8),
    Signal(i32),
}

impl From<WaitStatus> for Exit {
    fn from(status: WaitStatus) -> Self {
        status.terminating_signal().map_or(Self::Code(status.exit_status().unwrap_or(1) as u8), Self::Signal)
    }
}

/// From now on, a descendant whose parent dies becomes this process's child, even if it is a daemon.
pub fn adopt_orphans() {
    // Where a sandbox forbids it, the job runs all the same.
    let _ = process::set_child_subreaper(Some(process::getpid()));
}

pub fn has_children() -> bool {
    process::waitid(WaitId::All, WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT).is_ok()
}

/// Readable while a child has exited. SIGCHLD must be blocked.
pub struct ChildExits(OwnedFd);

impl ChildExits {
    pub fn new() -> io::Result<Self> {
        SignalSet::of([Signal::CHILD]).descriptor().map(Self)
    }

    pub fn take(&self) -> Vec<(Pid, Exit)> {
        // Clear the signal first, so that a later exit raises it again.
        let _ = rustix::io::read(&self.0, &mut [0; size_of::<libc::signalfd_siginfo>()]);
        std::iter::from_fn(|| process::wait(WaitOptions::NOHANG).ok()?)
            .map(|(pid, status)| (pid, status.into()))
            .collect()
    }
}

impl AsFd for ChildExits {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

/// Kills children and waits for them. A child's id cannot be reused before that wait, so no stranger is hit.
pub fn kill_children(children: impl IntoIterator<Item = Pid>) -> usize {
    let killed: Vec<_> = children.into_iter().filter(|&pid| process::kill_process(pid, Signal::KILL).is_ok()).collect();
    for &pid in &killed {
        let _ = rustix::io::retry_on_intr(|| process::waitpid(Some(pid), WaitOptions::empty()));
    }
    killed.len()
}

/// Kills one generation at a time, each of which hands its own children to this process.
pub fn kill_descendants() {
    while has_children() && kill_children(processes::children().map(|(pid, _)| pid)) > 0 {}
}
