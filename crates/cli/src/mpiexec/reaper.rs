//! Collecting children that have exited, and ending those that have not, down to the last descendant.

use std::fs;

use rustix::process::{self, Pid, Signal, WaitId, WaitIdOptions, WaitOptions, WaitStatus};

#[derive(Clone, Copy, Debug, PartialEq)]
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

pub fn next_exited() -> Option<(Pid, Exit)> {
    process::wait(WaitOptions::NOHANG).ok()?.map(|(pid, status)| (pid, status.into()))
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
    while has_children() && kill_children(children()) > 0 {}
}

fn children() -> Vec<Pid> {
    let this = process::getpid();
    // The /proc of another PID namespace numbers processes differently.
    if !fs::read_link("/proc/self").is_ok_and(|link| link.as_os_str() == &*this.as_raw_nonzero().to_string()) {
        return Vec::new();
    }
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    let pids = entries.filter_map(|entry| Pid::from_raw(entry.file_name().to_str()?.parse().ok()?));
    pids.filter(|&pid| parent_of(pid) == Some(this)).collect()
}

fn parent_of(pid: Pid) -> Option<Pid> {
    let stat = fs::read(format!("/proc/{}/stat", pid.as_raw_nonzero())).ok()?;
    let stat = String::from_utf8_lossy(&stat);
    let (_, after_name) = stat.rsplit_once(')')?;
    Pid::from_raw(after_name.split_whitespace().nth(1)?.parse().ok()?)
}
