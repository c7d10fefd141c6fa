//! Starting an agent. Its command line holds nothing but Ferry's own path: the secret and the user's words follow over
//! the link, where no shell and no `ps` sees them.

use std::ffi::OsString;
use std::io::{self, PipeReader};
use std::os::fd::OwnedFd;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::process::CommandExt;
use std::process::Command;

use rustix::process::Pid;

use super::agent::COMMAND;
use super::link::Link;
use crate::failure::{Context, Failure, Result};
use crate::mpiexec::hosts;
use crate::mpiexec::signals::SignalSet;

/// One task with all that the allocation has on its node, and untouched standard streams.
const SRUN_OPTIONS: &str = "--nodes=1 --ntasks=1 --ntasks-per-node=1 --overlap --whole --mpi=none \
    --unbuffered --quiet --job-name=ferry";
/// With these, srun would change or divert the link's bytes, or narrow the agent's share.
const SRUN_VARIABLES: [&str; 8] = [
    "SLURM_LABELIO",
    "SLURM_STDINMODE",
    "SLURM_STDOUTMODE",
    "SLURM_STDERRMODE",
    "SLURM_DISTRIBUTION",
    "SLURM_CPU_BIND",
    "SRUN_CPUS_PER_TASK",
    "SLURM_CPUS_PER_TASK",
];

#[derive(Clone, Debug, Default)]
pub struct Starter {
    /// The default is srun inside a Slurm allocation, and else ssh.
    pub uses_srun: Option<bool>,
    /// In place of `FERRY_SSH`.
    pub ssh: Option<OsString>,
}

pub struct Started {
    pub pid: Pid,
    pub link: Link,
    /// What ssh or srun has to say.
    pub stderr: PipeReader,
}

impl Starter {
    pub fn start(&self, host: &str) -> Result<Started> {
        let command = self.command(host)?;
        let program = command.get_program().to_owned();
        spawn(command)
            .map_err(|error| Failure::cannot_run(format_args!("{} to reach {host}", program.display()), error))
    }

    fn command(&self, host: &str) -> Result<Command> {
        let ferry = std::env::current_exe().context("cannot find Ferry's own program")?;
        let mut command;
        if hosts::is_this_host(host) {
            command = Command::new(ferry);
            command.arg(COMMAND);
        } else if self.uses_srun.unwrap_or_else(|| self.ssh.is_none() && hosts::in_slurm_allocation()) {
            command = Command::new("srun");
            command.args(SRUN_OPTIONS.split_whitespace()).arg(format!("--nodelist={host}")).arg(ferry).arg(COMMAND);
            SRUN_VARIABLES.iter().for_each(|name| _ = command.env_remove(name));
        } else {
            let ssh = self.ssh.clone().unwrap_or_else(|| ferry_settings::SSH.get());
            let mut words = shlex::bytes::split(ssh.as_bytes()).unwrap_or_default().into_iter().map(OsString::from_vec);
            command = Command::new(words.next().ok_or_else(|| Failure::usage(format!("{ssh:?} is not a command")))?);
            let script = shlex::bytes::try_join([b"exec", ferry.as_os_str().as_bytes(), COMMAND.as_bytes()]);
            command.args(words).arg(host).arg(OsString::from_vec(script.context("cannot quote Ferry's path")?));
        }
        Ok(command)
    }
}

fn spawn(mut command: Command) -> io::Result<Started> {
    let (stdin, stdout, stderr) = (io::pipe()?, io::pipe()?, io::pipe()?);
    // In a group of its own, Ctrl-C does not end it before the ranks have heard.
    command.stdin(stdin.0).stdout(stdout.1).stderr(stderr.1).process_group(0);
    let unblock = || {
        SignalSet::of([]).block_only();
        Ok(())
    };
    // SAFETY: that makes only system calls.
    unsafe { command.pre_exec(unblock) };
    let pid = Pid::from_child(&command.spawn()?);
    Ok(Started { pid, link: Link::new(OwnedFd::from(stdout.0), stdin.1.into()), stderr: stderr.0 })
}
