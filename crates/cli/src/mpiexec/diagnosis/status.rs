//! `ferry status`. Each job listens on a socket with an abstract name, so no file is left behind. Both ends check that
//! the other is the same user.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::io::{self, ErrorKind, Read, Write};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener, UnixStream};
use std::time::{Duration, Instant};

use ferry_os::unix_socket::is_same_user;
use rustix::process::{Pid, geteuid, getppid};

use super::report::name_all_ranks;
use crate::failure::{Context, Failure, Result};
use crate::mpiexec::mpir::ProcessTable;
use crate::mpiexec::plan::Plan;
use crate::mpiexec::watch::{self, Interest};

const MOST_CALLERS: usize = 16;
/// In bytes, so that a report fits the socket's buffer.
const LONGEST_LIST: usize = 128 << 10;
const PATIENCE: Duration = Duration::from_secs(30);
const HELP: &str = "\
Usage: ferry status [PID]

Shows what the ranks of your running jobs are doing, or those of the mpiexec with this process id.
";

/// A name goes on with the process id of mpiexec and the job's id.
fn name_prefix() -> String {
    format!("ferry-status/{}/", geteuid().as_raw())
}

/// A job's end of it.
pub struct Desk {
    listener: UnixListener,
    callers: Vec<UnixStream>,
    /// Out of descriptors, it would be ready for ever.
    is_broken: bool,
    title: String,
    opened: Instant,
}

impl Desk {
    pub fn open(plan: &Plan) -> io::Result<Self> {
        let mpiexec = Pid::as_raw(getppid());
        let name = format!("{}{mpiexec}/{:x}", name_prefix(), plan.job_id);
        let listener = UnixListener::bind_addr(&SocketAddr::from_abstract_name(name)?)?;
        listener.set_nonblocking(true)?;
        let programs: Vec<_> = plan.programs.iter().map(|program| program.command[0].to_string_lossy()).collect();
        let title = format!("job {mpiexec}: {}, size {}", programs.join(" : "), plan.size);
        Ok(Self { listener, callers: Vec::new(), is_broken: false, title, opened: Instant::now() })
    }

    pub fn interest(&self) -> Interest<'_> {
        watch::readable(&self.listener).filter(|_| !self.is_broken && self.callers.len() < MOST_CALLERS)
    }

    /// Tells whether a caller now waits for an answer.
    pub fn admit(&mut self) -> bool {
        match self.listener.accept() {
            Ok((caller, _)) => self.callers.extend(Some(caller).filter(|caller| is_same_user(caller))),
            Err(error) => {
                self.is_broken = !matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::ConnectionAborted)
            }
        }
        !self.callers.is_empty()
    }

    /// A report fits the socket's buffer, so the job never waits for a caller.
    pub fn answer(&mut self, report: &str) {
        let text = format!("{}, started {} s ago{report}\n", self.title, self.opened.elapsed().as_secs());
        for mut caller in self.callers.drain(..) {
            let _ = caller.set_nonblocking(true).and_then(|()| caller.write_all(text.as_bytes()));
        }
    }
}

/// A line for each host. Each starts with a line break.
pub fn whereabouts(plan: &Plan, processes: ProcessTable) -> String {
    let mut lines = String::new();
    for (number, host) in plan.hosts.iter().enumerate() {
        if lines.len() > LONGEST_LIST {
            return format!("{lines}\n  and {} more hosts", plan.hosts.len() - number);
        }
        let ranks = plan.layout.ranks_on(number);
        let pid = |&rank: &usize| {
            Some(processes.pid_of(rank)).filter(|&pid| pid != 0).map_or("-".into(), |pid| pid.to_string())
        };
        let (pids, plural) =
            (ranks.iter().map(pid).collect::<Vec<_>>().join(" "), if ranks.len() == 1 { "" } else { "es" });
        lines += &format!("\n  on {host}: {}, process{plural} {pids}", name_all_ranks(&ranks));
    }
    lines
}

pub fn run(args: &[OsString]) -> Result<u8> {
    let wanted = match &args.iter().map(|arg| arg.to_string_lossy()).collect::<Vec<_>>()[..] {
        [] => None,
        [only] if only == "-h" || only == "--help" => return crate::print(HELP),
        [only] if only.parse::<u32>().is_ok() => Some(only.to_string()),
        _ => return Err(Failure::usage("the only argument is the process id of an mpiexec; see ferry status --help")),
    };
    let prefix = name_prefix() + &wanted.as_ref().map(|pid| format!("{pid}/")).unwrap_or_default();
    let sockets = std::fs::read("/proc/net/unix").context("cannot list sockets")?;
    let sockets = String::from_utf8_lossy(&sockets);
    let names = sockets.split_whitespace().filter_map(|word| word.strip_prefix('@'));
    let names: BTreeSet<_> = names.filter(|name| name.starts_with(&prefix)).collect();
    // All are called first, so that they survey their ranks at the same time.
    let jobs: Vec<_> = names.into_iter().filter_map(|name| call(name).ok().filter(|job| is_same_user(job))).collect();
    let mut reports = Vec::new();
    for mut job in jobs {
        match job.read_to_end(&mut reports) {
            // It has just ended.
            Err(error) if error.kind() == ErrorKind::ConnectionReset => {}
            outcome => _ = outcome.context("a job does not answer")?,
        }
    }
    match wanted {
        _ if !reports.is_empty() => crate::print(reports),
        Some(pid) => Err(Failure::new(1, format!("process {pid} is no running mpiexec of yours"))),
        None => crate::print("You have no running job on this host.\n"),
    }
}

fn call(name: &str) -> io::Result<UnixStream> {
    let job = UnixStream::connect_addr(&SocketAddr::from_abstract_name(name)?)?;
    job.set_read_timeout(Some(PATIENCE)).map(|()| job)
}
