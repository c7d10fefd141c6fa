//! Starting ranks, each with its descriptors and variables.

use std::ffi::{CString, OsStr};
use std::fs::File;
use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd, RawFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::UnixStream;

use ferry_os::{hardware, pretence, topology};
use ferry_pmi::environment::{self, Greeting};
use rustix::fs::fstat;
use rustix::process::{Pid, Resource, Rlimit};
use rustix::pty::{self, OpenptFlags};
use rustix::{stdio, termios};

use super::exec::Process;
use super::plan::Plan;
use super::program::Program;
use super::rank_files::RankFile;
use super::sink::Channel;
use crate::failure::{Context, Failure, Result};

const FILES_PER_RANK: u64 = 3;
const FILES_OF_SUPERVISOR: u64 = 16;
/// Shell scripts redirect descriptors below this one as they please.
const FIRST_INHERITED_FD: RawFd = 10;

/// The supervisor's ends of a running rank.
pub struct Rank {
    pub pid: Pid,
    pub pmi: UnixStream,
    pub stdout: OwnedFd,
    pub stderr: OwnedFd,
    /// Where mpiexec writes each of those two.
    pub files: [Option<RankFile>; 2],
}

/// A program in the form that `exec` takes.
pub struct Image {
    appnum: usize,
    executable: CString,
    args: Vec<CString>,
    variables: Vec<CString>,
    wdir: Option<CString>,
}

/// What all ranks of a job start from.
pub struct Spawner<'a> {
    plan: &'a Plan,
    segment: OwnedFd,
    /// Each rank gets its PMI socket under this descriptor's number, which is low however large the job.
    null: OwnedFd,
    users_file_limit: Rlimit,
}

impl Image {
    pub fn new(appnum: usize, program: &Program) -> Result<Self> {
        let c_string = |text: &OsStr| CString::new(text.as_bytes()).context(format_args!("cannot pass on {text:?}"));
        let is_own = |name: &OsStr| name == pretence::CPUS || RANK_VARIABLES.iter().any(|own| name == *own);
        let inherited = program.variables.iter().filter(|(name, _)| !is_own(name));
        Ok(Self {
            appnum,
            executable: c_string(program.executable.as_ref())?,
            args: program.command.iter().map(|arg| c_string(arg)).collect::<Result<_>>()?,
            variables: inherited
                .map(|(name, value)| c_string(&[&**name, value].join(OsStr::new("="))))
                .collect::<Result<_>>()?,
            wdir: program.wdir.as_ref().map(|dir| c_string(dir.as_ref())).transpose()?,
        })
    }
}

const RANK_VARIABLES: [&str; 12] = [
    environment::FD,
    environment::RANK,
    environment::SIZE,
    environment::GREETING,
    "MPI_LOCALRANKID",
    "MPI_LOCALNRANKS",
    "OMPI_COMM_WORLD_RANK",
    "OMPI_COMM_WORLD_SIZE",
    "OMPI_COMM_WORLD_LOCAL_RANK",
    "OMPI_COMM_WORLD_LOCAL_SIZE",
    "OMPI_COMM_WORLD_NODE_RANK",
    "OMPI_UNIVERSE_SIZE",
];

impl<'a> Spawner<'a> {
    pub fn new(plan: &'a Plan, segment: BorrowedFd<'_>) -> Result<Self> {
        let files_each = FILES_PER_RANK + if plan.routing.rank_files.is_some() { 2 } else { 0 };
        let users_file_limit = raise_file_limit(plan.local_ranks.len(), "ranks", files_each)?;
        Ok(Self {
            plan,
            segment: above_shell_range(segment).context("cannot pass on the job's shared memory")?,
            null: File::open("/dev/null").and_then(above_shell_range).context("cannot open /dev/null")?,
            users_file_limit,
        })
    }

    /// With no `stdin`, the rank reads nothing.
    pub fn spawn(&self, image: &Image, rank: usize, stdin: Option<BorrowedFd<'_>>) -> Result<Rank> {
        let Plan { routing, size, .. } = self.plan;
        let create = |channel| routing.rank_files.as_ref().map(|files| files.create(rank, *size, channel)).transpose();
        let files = [create(Channel::Stdout)?, if routing.merged { None } else { create(Channel::Stderr)? }];
        let started = self.try_spawn(image, rank, stdin, routing.open_files(rank, self.plan.origin())?);
        started.map(|started| Rank { files, ..started }).map_err(|error| {
            let hint = match error.raw_os_error() {
                Some(libc::EMFILE | libc::ENFILE) => "see ulimit -n",
                Some(libc::EAGAIN) => "too many processes; see ulimit -u",
                Some(libc::ENOMEM) => "out of memory",
                Some(libc::ENOENT) => {
                    let program = format!("{} or its interpreter", image.executable.to_string_lossy());
                    return Failure::cannot_run(program, error);
                }
                _ => return Failure::cannot_run(image.executable.to_string_lossy(), error),
            };
            Failure::new(1, format!("cannot start rank {rank} of {}: {error}; {hint}", self.plan.size))
        })
    }

    fn try_spawn(
        &self,
        image: &Image,
        rank: usize,
        stdin: Option<BorrowedFd<'_>>,
        [out_file, error_file]: [Option<OwnedFd>; 2],
    ) -> io::Result<Rank> {
        let (pmi, ranks_pmi) = UnixStream::pair()?;
        // That tells which process a script has started as the MPI program.
        rustix::net::sockopt::set_socket_passcred(&pmi, true)?;
        let (stdout, ranks_stdout) = stdout_channel(self.plan.terminal)?;
        let (stderr, ranks_stderr) = pipe()?;
        let (ranks_stdout, ranks_stderr) = (out_file.unwrap_or(ranks_stdout), error_file.unwrap_or(ranks_stderr));
        let ranks_stderr = if self.plan.routing.merged { &ranks_stdout } else { &ranks_stderr };
        let mut own_variables = self.variables_of(rank, image.appnum, &ranks_pmi)?;
        if let Some(list) = self.plan.gpus.get(self.slot_of(rank)) {
            own_variables.push(CString::new(format!("{}={list}", super::placement::gpus::VISIBLE))?);
        }
        let mut cpus = self.plan.placed.get(self.slot_of(rank)).filter(|cpus| !cpus.is_empty());
        if pretence::machine().is_some() {
            let cpus = cpus.take().cloned().unwrap_or_else(hardware::allowed_cpus);
            own_variables.push(CString::new(format!("{}={}", pretence::CPUS, topology::cpu_list(&cpus)))?);
        }
        let process = Process {
            executable: &image.executable,
            args: &image.args.iter().map(CString::as_c_str).collect::<Vec<_>>(),
            variables: &image.variables.iter().chain(&own_variables).map(CString::as_c_str).collect::<Vec<_>>(),
            wdir: image.wdir.as_deref(),
            descriptors: &[
                (stdin.unwrap_or(self.null.as_fd()), 0),
                (ranks_stdout.as_fd(), 1),
                (ranks_stderr.as_fd(), 2),
                (ranks_pmi.as_fd(), self.null.as_raw_fd()),
                (self.segment.as_fd(), self.segment.as_raw_fd()),
            ],
            affinity: cpus.map(|cpus| topology::mask_of(cpus)),
            open_files: self.users_file_limit,
        };
        Ok(Rank { pid: process.start()?, pmi, stdout, stderr, files: [None, None] })
    }

    fn slot_of(&self, rank: usize) -> usize {
        self.plan.local_ranks.partition_point(|&other| other < rank)
    }

    fn variables_of(&self, rank: usize, appnum: usize, socket: &UnixStream) -> io::Result<Vec<CString>> {
        let Plan { job_id, secret, size, universe_size, cores, busy_cores, .. } = *self.plan;
        let greeting = Greeting {
            job_id,
            secret,
            appnum,
            universe_size,
            cores,
            busy_cores,
            segment_fd: self.segment.as_raw_fd(),
            segment_inode: fstat(&self.segment)?.st_ino,
            socket_inode: fstat(socket)?.st_ino,
            first_local_rank: self.plan.local_ranks[0],
            is_debugged: self.plan.is_debugged,
            has_spare_hosts: self.plan.has_spare_hosts,
        };
        let (fd, slot, locals) = (self.null.as_raw_fd(), self.slot_of(rank), self.plan.local_ranks.len());
        let values: [&dyn std::fmt::Display; RANK_VARIABLES.len()] =
            [&fd, &rank, &size, &greeting, &slot, &locals, &rank, &size, &slot, &locals, &slot, &universe_size];
        RANK_VARIABLES.iter().zip(values).map(|(name, value)| Ok(CString::new(format!("{name}={value}"))?)).collect()
    }
}

/// C and Fortran flush each line only to a terminal, so ranks get one when the user is looking at one.
pub fn stdout_channel(is_watched: bool) -> io::Result<(OwnedFd, OwnedFd)> {
    if is_watched { pseudo_terminal().or_else(|_| pipe()) } else { pipe() }
}

/// Raises the soft limit on open files as far as the job needs, and gives the limit as it was.
pub fn raise_file_limit(count: usize, what: &str, files_each: u64) -> Result<Rlimit> {
    let limit = rustix::process::getrlimit(Resource::Nofile);
    let needed = count as u64 * files_each + FILES_OF_SUPERVISOR;
    let hard = limit.maximum.unwrap_or(u64::MAX);
    if needed > hard {
        let message = format!("{count} {what} need {needed} open files, but the hard limit (ulimit -Hn) is {hard}");
        return Err(Failure::new(1, message));
    }
    let raised = Rlimit { current: limit.current.map(|soft| soft.saturating_add(needed).min(hard)), ..limit };
    // If the system refuses, the job may fit all the same; if not, starting a rank says why.
    let _ = rustix::process::setrlimit(Resource::Nofile, raised);
    Ok(limit)
}

fn above_shell_range(fd: impl AsFd) -> io::Result<OwnedFd> {
    Ok(rustix::io::fcntl_dupfd_cloexec(fd, FIRST_INHERITED_FD)?)
}

fn pipe() -> io::Result<(OwnedFd, OwnedFd)> {
    io::pipe().map(|(reader, writer)| (reader.into(), writer.into()))
}

/// Like a pipe, it changes no byte.
fn pseudo_terminal() -> io::Result<(OwnedFd, OwnedFd)> {
    let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
    let reader = pty::openpt(flags)?;
    pty::unlockpt(&reader)?;
    let writer = pty::ioctl_tiocgptpeer(&reader, flags)?;
    let mut modes = termios::tcgetattr(&writer)?;
    modes.make_raw();
    termios::tcsetattr(&writer, termios::OptionalActions::Now, &modes)?;
    // An agent has no terminal to take the size from.
    let _ = termios::tcgetwinsize(stdio::stdout()).and_then(|size| termios::tcsetwinsize(&writer, size));
    Ok((reader, writer))
}
