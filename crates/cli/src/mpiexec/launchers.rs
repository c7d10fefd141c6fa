//! The launchers of [spawned](super::spawned) jobs, as the supervisor or agent that started them sees them.

use std::collections::BTreeMap;
use std::ffi::CString;
use std::io::{self, BufReader, IsTerminal, PipeReader, Read};
use std::os::fd::{AsFd, OwnedFd};

use ferry_pmi::spawn::COMMAND;
use rustix::process::{Pid, Resource};

use super::exec::Process;
use super::news::Ending;
use super::output::Output;
use super::reaper::Exit;
use super::signals;
use super::sink::Channel;
use super::spawned::{ENDING_FD, SUPERVISED};
use crate::failure::{Failure, Result};

/// They are numbered after the job's ranks.
#[derive(Default)]
pub struct Launchers {
    started: usize,
    endings: BTreeMap<usize, PipeReader>,
}

impl Launchers {
    /// Gives the launcher's process and number, or else tells the process that asked why not.
    pub fn start(&mut self, socket: OwnedFd, ranks: usize, output: &mut Output) -> Option<(Pid, usize)> {
        let number = ranks + self.started;
        self.started += 1;
        let refuse = |error: &io::Error| _ = rustix::io::write(&socket, format!("mpiexec says: {error}").as_bytes());
        self.try_start(&socket, number, output).inspect_err(refuse).ok().map(|pid| (pid, number))
    }

    fn try_start(&mut self, socket: &OwnedFd, number: usize, output: &mut Output) -> io::Result<Pid> {
        let (stdout, stderr, endings) =
            (super::spawn::stdout_channel(io::stdout().is_terminal())?, io::pipe()?, io::pipe()?);
        output.add(number, Channel::Stdout, stdout.0)?;
        output.add(number, Channel::Stderr, stderr.0.into())?;
        rustix::io::ioctl_fionbio(&endings.0, true)?;
        let process = Process {
            executable: c"/proc/self/exe",
            args: &[c"ferry", &CString::new(COMMAND)?, &CString::new(SUPERVISED)?],
            variables: &[],
            wdir: None,
            descriptors: &[
                (socket.as_fd(), 0),
                (stdout.1.as_fd(), 1),
                (stderr.1.as_fd(), 2),
                (endings.1.as_fd(), ENDING_FD),
            ],
            affinity: None,
            open_files: rustix::process::getrlimit(Resource::Nofile),
        };
        process.start().inspect(|_| _ = self.endings.insert(number, endings.0))
    }

    pub fn has(&self, number: usize) -> bool {
        self.endings.contains_key(&number)
    }

    /// Gives the job's ending and exit code. A spawned job that failed has said why, and ends this one too.
    pub fn exited(&mut self, number: usize, exit: Exit) -> Result<(Ending, u8)> {
        let told = self.endings.remove(&number).and_then(|pipe| BufReader::with_capacity(1, pipe).bytes().next()?.ok());
        match exit {
            Exit::Code(code) => Ok((told.and_then(Ending::from_byte).ok_or(Failure::new(code, ""))?, code)),
            Exit::Signal(signal) => {
                let message = format!("the launcher of a spawned job was killed by {}", signals::describe(signal));
                Err(Failure::new(signals::exit_code(signal), message))
            }
        }
    }
}
