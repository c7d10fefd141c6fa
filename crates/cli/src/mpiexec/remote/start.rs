//! Starting an agent. Its command line holds nothing but Ferry's own path: the secret and the user's words follow over
//! the link, where no shell and no `ps` sees them.

use std::cell::OnceCell;
use std::ffi::{OsStr, OsString};
use std::io::{self, PipeReader};
use std::os::fd::OwnedFd;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use rustix::process::Pid;

use super::agent::COMMAND;
use super::link::Link;
use crate::failure::{Context, Failure, Result};
use crate::mpiexec::hosts;
use crate::mpiexec::hosts::scheduler::{self, Scheduler};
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

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Launcher {
    Ssh,
    Srun,
    /// LSF's.
    Blaunch,
    /// Grid Engine's.
    Qrsh,
    /// Every host's agent runs on this one.
    Fork,
}

#[derive(Clone, Debug, Default)]
pub struct Starter {
    /// The default is the scheduler's own, and else ssh.
    pub launcher: Option<Launcher>,
    /// In place of `FERRY_SSH`.
    pub ssh: Option<OsString>,
    /// The hosts of each component of a Slurm job.
    components: OnceCell<Vec<Vec<String>>>,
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

    pub fn launcher(&self) -> Launcher {
        let is_set = |name| scheduler::variable(name).is_some();
        self.launcher.unwrap_or_else(|| match Scheduler::current() {
            _ if self.ssh.is_some() => Launcher::Ssh,
            Some(Scheduler::Slurm) => Launcher::Srun,
            _ if is_set(ferry_settings::SSH.row.name) => Launcher::Ssh,
            Some(Scheduler::Lsf) if is_set("LSF_BINDIR") => Launcher::Blaunch,
            Some(Scheduler::GridEngine) if is_set("SGE_ROOT") => Launcher::Qrsh,
            _ => Launcher::Ssh,
        })
    }

    fn command(&self, host: &str) -> Result<Command> {
        let ferry = std::env::current_exe().context("cannot find Ferry's own program")?;
        let quoted = shlex::bytes::try_quote(ferry.as_os_str().as_bytes()).context("cannot quote Ferry's path")?;
        let quoted = OsString::from_vec(quoted.into());
        let in_folder = |folder: Option<String>, name| Command::new(Path::new(&folder.unwrap_or_default()).join(name));
        let mut command;
        match if hosts::is_this_host(host) { Launcher::Fork } else { self.launcher() } {
            Launcher::Fork => {
                command = Command::new(ferry);
                command.arg(COMMAND);
            }
            Launcher::Srun => {
                command = self.srun(host)?;
                command.arg(ferry).arg(COMMAND);
            }
            Launcher::Blaunch => {
                command = in_folder(scheduler::variable("LSF_BINDIR"), "blaunch");
                command.arg(host).arg(quoted).arg(COMMAND);
            }
            Launcher::Qrsh => {
                let platform = scheduler::variable("SGE_ARCH").or_else(|| scheduler::variable("ARC"));
                let folder =
                    scheduler::variable("SGE_ROOT").zip(platform).map(|(root, arch)| format!("{root}/bin/{arch}"));
                command = in_folder(folder, "qrsh");
                command.args(["-inherit", host]).arg(quoted).arg(COMMAND);
            }
            Launcher::Ssh => {
                let ssh = self.ssh.clone().unwrap_or_else(|| ferry_settings::SSH.get());
                let mut words =
                    shlex::bytes::split(ssh.as_bytes()).unwrap_or_default().into_iter().map(OsString::from_vec);
                command =
                    Command::new(words.next().ok_or_else(|| Failure::usage(format!("{ssh:?} is not a command")))?);
                command.args(words).arg(host).arg(["exec".into(), quoted, COMMAND.into()].join(OsStr::new(" ")));
            }
        }
        Ok(command)
    }

    fn srun(&self, host: &str) -> Result<Command> {
        let mut command = Command::new("srun");
        command.args(SRUN_OPTIONS.split_whitespace()).arg(format!("--nodelist={host}"));
        SRUN_VARIABLES.iter().for_each(|name| _ = command.env_remove(name));
        if scheduler::variable("SLURM_HET_SIZE").is_some() {
            if self.components.get().is_none() {
                let names = |entries: Vec<hosts::Entry>| entries.into_iter().map(|entry| entry.host).collect();
                let _ = self.components.set(scheduler::slurm_components()?.into_iter().map(names).collect());
            }
            let has_host = |names: &Vec<String>| names.iter().any(|name| name.eq_ignore_ascii_case(host));
            let component = self.components.get().into_iter().flatten().position(has_host);
            command.args(component.map(|component| format!("--het-group={component}")));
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
