//! mpiexec is two processes, so that either can clean up after the other is killed.
//!
//! The guard is the one that the user started. It sends the signals it gets down a pipe, the lifeline, to its child,
//! the supervisor, which does all the work and ends the job when that pipe closes.

use std::io::{self, PipeReader, PipeWriter, Read, Write};
use std::os::fd::{AsFd, BorrowedFd};

use rustix::process::{Pid, Signal, WaitOptions};

use super::mpir::ProcessTable;
use super::reaper::{self, Exit};
use super::signals::{self, SignalSet};
use crate::failure::{Context, Failure, Result};

/// Set beside a signal's number on the lifeline.
const FROM_TERMINAL: u8 = 0x80;
/// In place of one.
const DEBUGGER_IS_READY: u8 = 0;

pub struct Lifeline(PipeReader);

pub enum Notice {
    /// The terminal sends its signals to the ranks as well.
    Signal {
        signal: Signal,
        from_terminal: bool,
    },
    /// It has attached to the ranks that it wants.
    DebuggerIsReady,
    GuardDied,
}

impl Lifeline {
    /// Call when the lifeline is readable.
    pub fn receive(&mut self) -> Notice {
        let mut byte = [0];
        match (self.0.read_exact(&mut byte), Signal::from_named_raw((byte[0] & !FROM_TERMINAL).into())) {
            (Ok(()), Some(signal)) => Notice::Signal { signal, from_terminal: byte[0] & FROM_TERMINAL != 0 },
            (Ok(()), None) => Notice::DebuggerIsReady,
            (Err(_), _) => Notice::GuardDied,
        }
    }
}

impl AsFd for Lifeline {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

/// Runs `supervise` in a child process. Returns in both processes, with the same exit code.
pub fn run(processes: Option<ProcessTable>, supervise: impl FnOnce(Lifeline) -> Result<u8>) -> Result<u8> {
    signals::restore_default(Signal::CHILD);
    let passed_on = signals::ENDING
        .into_iter()
        .chain(signals::INFORMING)
        .chain([Signal::TSTP])
        .filter(|&signal| !signals::is_ignored(signal));
    let awaited = SignalSet::of(passed_on.chain([Signal::CHILD]));
    awaited.block();
    SignalSet::of([Signal::CONT]).block();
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
    let exit = relay_signals(&awaited, writer, supervisor, processes)?;
    // A supervisor that exits has ended all that it should.
    if may_sweep && matches!(exit, Exit::Signal(_)) {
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

fn relay_signals(
    awaited: &SignalSet,
    mut lifeline: PipeWriter,
    supervisor: Pid,
    processes: Option<ProcessTable>,
) -> Result<Exit> {
    // If the supervisor is gone, SIGCHLD comes next.
    let mut tell = |byte: u8| _ = lifeline.write_all(&[byte]);
    loop {
        let Some((signal, from_kernel)) = awaited.wait() else { continue };
        if signal != Signal::CHILD {
            let from_terminal = from_kernel && [Signal::INT, Signal::QUIT, Signal::TSTP].contains(&signal);
            let mark = if from_terminal { FROM_TERMINAL } else { 0 };
            tell(signal.as_raw() as u8 | mark);
            if signal == Signal::TSTP {
                stop_until_continued(from_terminal);
                tell(Signal::CONT.as_raw() as u8);
            }
            continue;
        }
        if processes.is_some_and(ProcessTable::publish) {
            tell(DEBUGGER_IS_READY);
        }
        let waited = rustix::process::waitpid(Some(supervisor), WaitOptions::NOHANG);
        if let Some((_, status)) = waited.context("cannot wait for the job")? {
            return Ok(status.into());
        }
    }
}

/// Where no shell could resume the job, the kernel drops the terminal's signal, here as in the ranks.
fn stop_until_continued(from_terminal: bool) {
    if !signals::is_pending(Signal::CONT) {
        let (signal, stop) = (if from_terminal { Signal::TSTP } else { Signal::STOP }, SignalSet::of([Signal::TSTP]));
        let _ = rustix::process::kill_process(rustix::process::getpid(), signal);
        stop.unblock();
        stop.block();
    }
}
