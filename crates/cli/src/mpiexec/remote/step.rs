//! Links to agents that share one Slurm step, and so srun's standard input and output.
//!
//! Each such agent opens a port, and prints its name. mpiexec calls it, and that connection is the link.

use std::collections::HashMap;
use std::ffi::OsString;
use std::io::{self, BufRead, BufReader, PipeReader, PipeWriter, Write};
use std::net::{Ipv4Addr, Ipv6Addr};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender, TryRecvError};
use std::time::{Duration, Instant};

use ferry_transport::stream::{Port, PortName};
use rustix::stdio;

use super::agent;
use super::link::Link;
use crate::failure::{Context, Result};
use crate::mpiexec::hosts::scheduler::variable;

/// Its name among Ferry's commands.
pub const COMMAND: &str = "step-agent";
/// Tells an agent's line from those of a site's prolog.
const MARK: &str = "ferry-agent";
/// It leaves most of a link's time for another way of starting the agent.
const CALL_TIME: Duration = Duration::from_secs(20);

/// The agent. It leaves quietly if mpiexec closes srun's input without having called it.
pub fn run(args: &[OsString]) -> Result<u8> {
    let await_call = || {
        let mut port = Port::open()?;
        port.listen_on(Ipv6Addr::UNSPECIFIED.into()).or_else(|_| port.listen_on(Ipv4Addr::UNSPECIFIED.into()))?;
        writeln!(io::stdout(), "{MARK} {} {}", variable("SLURMD_NODENAME").unwrap_or_default(), port.name)?;
        let Some((socket, _)) = port.accept_and_keep(&[], io::stdin().as_fd())? else { return Ok(false) };
        stdio::dup2_stdin(&socket).and(stdio::dup2_stdout(&socket))?;
        io::Result::Ok(true)
    };
    if await_call().context("the agent cannot take mpiexec's call")? { agent::run(args) } else { Ok(0) }
}

/// mpiexec's call to one agent.
pub struct Call {
    socket: Receiver<OwnedFd>,
    /// It closes with the last call.
    _srun_input: Arc<PipeWriter>,
}

pub enum Outcome {
    Answered(OwnedFd),
    Failed,
}

/// The end of a [`Call`] that its thread holds. It is dropped in this order.
struct Caller {
    socket: Sender<OwnedFd>,
    _stand_in: UnixStream,
}

impl Call {
    /// `None` while the call is under way.
    pub fn outcome(&self) -> Option<Outcome> {
        match self.socket.try_recv() {
            Ok(socket) => Some(Outcome::Answered(socket)),
            Err(TryRecvError::Disconnected) => Some(Outcome::Failed),
            Err(TryRecvError::Empty) => None,
        }
    }
}

/// Calls each host's agent as it appears in srun's output. Its link has a stand-in, which closes when the call is over.
pub fn call_all(hosts: &[&str], input: PipeWriter, output: PipeReader) -> io::Result<Vec<(Call, Link)>> {
    let (input, mut callers, mut calls) = (Arc::new(input), HashMap::new(), Vec::new());
    for host in hosts {
        let ((sender, receiver), (near, far)) = (mpsc::channel(), UnixStream::pair()?);
        callers.insert(host.to_lowercase(), Caller { socket: sender, _stand_in: far });
        let link = Link::new(near.try_clone()?.into(), near.into());
        calls.push((Call { socket: receiver, _srun_input: input.clone() }, link));
    }
    let listen = move || {
        for line in BufReader::new(output).split(b'\n').map_while(io::Result::ok) {
            if let [.., MARK, host, port] = String::from_utf8_lossy(&line).split_whitespace().collect::<Vec<_>>()[..]
                && let (Some(caller), Ok(port)) = (callers.remove(&host.to_lowercase()), port.parse())
            {
                // Without a thread, the call has failed.
                let _ = ferry_os::spawn_without_signals("ferry/call", move || call(&port, caller));
            }
        }
    };
    ferry_os::spawn_without_signals("ferry/step", listen).map(|_| calls)
}

fn call(port: &PortName, caller: Caller) {
    if let Ok((socket, _)) = port.connect_and_keep(&[], Some(Instant::now() + CALL_TIME)) {
        let _ = caller.socket.send(socket);
    }
}
