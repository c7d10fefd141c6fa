//! What `/proc` tells of other processes. Where it is missing, or is another PID namespace's, it tells nothing.

use std::collections::BTreeMap;
use std::fs;

use rustix::process::{self, Pid, RawPid, Signal};

/// One that is no child, so that its id may have passed to another by the time it is used.
#[derive(Clone, Copy)]
pub struct Process {
    pub pid: Pid,
    started: Option<u64>,
}

impl Process {
    pub fn new(pid: Pid) -> Self {
        Self { pid, started: Stat::of(pid).map(|stat| stat.started) }
    }

    pub fn lives(self) -> bool {
        let is_same = |stat: Stat| !stat.has_exited && Some(stat.started) == self.started;
        process::test_kill_process(self.pid).is_ok() && Stat::of(self.pid).is_none_or(is_same)
    }

    pub fn signal(self, signal: Signal) {
        let _ = self.lives().then(|| process::kill_process(self.pid, signal));
    }
}

struct Stat {
    name: String,
    has_exited: bool,
    parent: Option<Pid>,
    started: u64,
}

impl Stat {
    fn of(pid: Pid) -> Option<Self> {
        proc_is_ours().then(|| Self::read(pid))?
    }

    fn read(pid: Pid) -> Option<Self> {
        let stat = fs::read(format!("/proc/{}/stat", pid.as_raw_nonzero())).ok()?;
        let stat = String::from_utf8_lossy(&stat);
        let (name, rest) = stat.split_once('(')?.1.rsplit_once(')')?;
        let fields: Vec<_> = rest.split_whitespace().collect();
        let (started, parent) = (fields.get(19)?.parse().ok()?, Pid::from_raw(fields[1].parse().ok()?));
        Some(Self { name: name.into(), has_exited: fields[0] == "Z", parent, started })
    }
}

fn proc_is_ours() -> bool {
    fs::read_link("/proc/self").is_ok_and(|link| link.as_os_str() == &*std::process::id().to_string())
}

fn all() -> impl Iterator<Item = (Pid, Stat)> {
    let entries = proc_is_ours().then(|| fs::read_dir("/proc").ok()).flatten().into_iter().flatten().flatten();
    let pids = entries.filter_map(|entry| Pid::from_raw(entry.file_name().to_str()?.parse().ok()?));
    pids.filter_map(|pid| Some((pid, Stat::read(pid)?)))
}

/// This process's, with their names.
pub fn children() -> impl Iterator<Item = (Pid, String)> {
    let this = Some(process::getpid());
    all().filter(move |(_, stat)| stat.parent == this).map(|(pid, stat)| (pid, stat.name))
}

/// From the parent upwards.
pub fn ancestors(pid: Pid) -> impl Iterator<Item = Pid> {
    std::iter::successors(Some(pid), |&pid| Stat::of(pid)?.parent).skip(1)
}

/// These and all their descendants, parents first.
pub fn families(mut members: Vec<Pid>) -> Vec<Pid> {
    let mut children = BTreeMap::<RawPid, Vec<Pid>>::new();
    all().for_each(|(pid, stat)| children.entry(Pid::as_raw(stat.parent)).or_default().push(pid));
    let mut next = 0;
    while let Some(parent) = members.get(next) {
        members.extend(children.remove(&parent.as_raw_pid()).unwrap_or_default());
        next += 1;
    }
    members
}
