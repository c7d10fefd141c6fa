//! mpiexec is two processes, so that either can clean up after the other is killed.
//!
//! The guard is the one that the user started. It sends the signals it gets down a pipe, the lifeline, to its child,
//! the supervisor, which does all the work and ends the job when that pipe closes.

use std::io::{self, PipeReader, PipeWriter, Read, Write};
use std::os::fd::{AsFd, BorrowedFd};

use rustix::process::{Pid, Signal, WaitOptions};

use super::reaper::{self, Exit};
use super::signals::{self, SignalSet};
use crate::failure::{Context, Failure, Result};

/// Set beside a signal's number on the lifeline.
const FROM_TERMINAL: u8 = 0x80;

pub struct Lifeline(PipeReader);

pub enum Notice {
    /// The terminal sends its signals to the ranks as well.
    Signal {
        signal: Signal,
        from_terminal: bool,
    },
    GuardDied,
}

impl Lifeline {
    /// Call when the lifeline is readable.
    pub fn receive(&mut self) -> Notice {
        let mut byte = [0];
        let signal =
            self.0.read_exact(&mut byte).ok().and_then(|()| Signal::from_named_raw((byte[0] & !FROM_TERMINAL).into()));
        signal
            .map_or(Notice::GuardDied, |signal| Notice::Signal { signal, from_terminal: byte[0] & FROM_TERMINAL != 0 })
    }
}

impl AsFd for Lifeline {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

/// Runs `supervise` in a child process. Returns in both processes, with the same exit code.
pub fn run(supervise: impl FnOnce(Lifeline) -> Result<u8>) -> Result<u8> {
    signals::restore_default(Signal::CHILD);
    let passed_on =
        signals::ENDING.into_iter().chain(signals::INFORMING).filter(|&signal| !signals::is_ignored(signal));
    let awaited = SignalSet::of(passed_on.chain([Signal::CHILD]));
    awaited.block();
    // After a shell's `exec mpiexec`, there may be children that are not the job's to end.
    let may_sweep = !reaper::has_children();
    reaper::adopt_orphans();
    let (reader, writer) = io::pipe().context("cannot make a pipe")?;
    let Some(supervisor) = fork().context("cannot start a process")? else {
        drop(writer);
        // Under another name it outlives `killall -9 mpiexec`, and cleans up.
        let _ = rustix::thread::set_name(c"ferry-job");
        return supervise(Lifeline(reader));
    };
    drop(reader);
    let exit = relay_signals(&awaited, writer, supervisor)?;
    if may_sweep {
        reaper::kill_descendants();
    }
    match exit {
        Exit::Code(code) => Ok(code),
        Exit::Signal(number) => Err(Failure::new(
            signals::exit_code(number),
            format!("the job's supervisor was killed by {}", signals::describe(number)),
        )),
    }
}

/// Gives the child's id in the parent, and `None` in the child.
pub fn fork() -> io::Result<Option<Pid>> {
    // SAFETY: mpiexec has one thread, so the child may do anything.
    match unsafe { libc::fork() } {
        -1 => Err(io::Error::last_os_error()),
        pid => Ok(Pid::from_raw(pid)),
    }
}

fn relay_signals(awaited: &SignalSet, mut lifeline: PipeWriter, supervisor: Pid) -> Result<Exit> {
    loop {
        let Some((signal, from_kernel)) = awaited.wait() else { continue };
        if signal != Signal::CHILD {
            let from_terminal = from_kernel && [Signal::INT, Signal::QUIT].contains(&signal);
            // If the supervisor is gone, SIGCHLD comes next.
            let _ = lifeline.write_all(&[signal.as_raw() as u8 | if from_terminal { FROM_TERMINAL } else { 0 }]);
        } else if let Some((_, status)) =
            rustix::process::waitpid(Some(supervisor), WaitOptions::NOHANG).context("cannot wait for the job")?
        {
            return Ok(status.into());
        }
    }
}
