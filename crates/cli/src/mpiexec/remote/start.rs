//! Starting an agent. Its command line holds nothing but Ferry's own path: the secret and the user's words follow over
//! the link, where no shell and no `ps` sees them.

use std::cell::OnceCell;
use std::collections::HashSet;
use std::ffi::{OsStr, OsString};
use std::io::{self, PipeReader, PipeWriter};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use rustix::process::Pid;

use super::agent::COMMAND;
use super::srun::Steps;
use super::step;
use crate::failure::{Context, Failure, Result};
use crate::mpiexec::hosts::scheduler::{self, Scheduler};
use crate::mpiexec::hosts::{self, slurm};
use crate::mpiexec::signals;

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

impl Launcher {
    /// Holds the name of the one that the command line chose, for the launchers of spawned jobs.
    pub const VARIABLE: &str = "FERRY_JOB_LAUNCHER";

    pub const NAMES: [(&str, Self); 8] = [
        ("ssh", Self::Ssh),
        ("rsh", Self::Ssh),
        ("pbs", Self::Ssh),
        ("pbsdsh", Self::Ssh),
        ("slurm", Self::Srun),
        ("lsf", Self::Blaunch),
        ("sge", Self::Qrsh),
        ("fork", Self::Fork),
    ];
}

#[derive(Clone, Debug, Default)]
pub struct Starter {
    /// The default is the scheduler's own, and else ssh.
    pub launcher: Option<Launcher>,
    /// In place of `FERRY_SSH`.
    pub ssh: Option<OsString>,
    steps: OnceCell<Steps>,
}

pub struct Started {
    pub pid: Pid,
    pub input: PipeWriter,
    pub output: PipeReader,
}

impl Starter {
    /// That of a spawned job, from the [`variables`](Self::variables) of its parents.
    pub fn inherited() -> Self {
        let chosen = scheduler::variable(Launcher::VARIABLE);
        let known = Launcher::NAMES.into_iter().find(|(name, _)| Some(*name) == chosen.as_deref());
        Self { launcher: known.map(|(_, launcher)| launcher), ..Self::default() }
    }

    /// What makes spawned jobs reach their hosts in the same way.
    pub fn variables(&self) -> impl Iterator<Item = (OsString, OsString)> {
        let chosen = (self.launcher.is_some() || self.ssh.is_some()).then(|| self.launcher());
        let known = Launcher::NAMES.into_iter().find(|&(_, launcher)| Some(launcher) == chosen);
        let ssh = self.ssh.clone().map(|ssh| (ferry_settings::SSH.row.name.into(), ssh));
        known.map(|(name, _)| (Launcher::VARIABLE.into(), name.into())).into_iter().chain(ssh)
    }

    /// `stderr` gets what ssh or srun has to say.
    pub fn start(&self, host: &str, stderr: PipeWriter) -> Result<Started> {
        spawn(self.command(host)?, host, stderr)
    }

    /// Those of the hosts whose agents go in one Slurm step, since Slingshot gives each step a network of its own.
    pub fn sharing_a_step<'a>(&self, hosts: &'a [String]) -> Result<Vec<&'a str>> {
        if self.launcher() != Launcher::Srun || hosts.len() < 2 {
            return Ok(Vec::new());
        }
        let nodes: HashSet<_> = slurm::entries()?.into_iter().map(|entry| entry.host.to_lowercase()).collect();
        let shared: Vec<_> =
            hosts.iter().map(String::as_str).filter(|host| nodes.contains(&host.to_lowercase())).collect();
        Ok(if shared.len() > 1 { shared } else { Vec::new() })
    }

    pub fn start_step(&self, hosts: &[&str], stderr: PipeWriter) -> Result<Started> {
        spawn(self.steps()?.for_all(hosts, &[own_program()?.as_os_str(), step::COMMAND.as_ref()]), "the hosts", stderr)
    }

    fn steps(&self) -> Result<&Steps> {
        let steps = self.steps.get().is_none().then(Steps::of_this_job).transpose()?;
        Ok(self.steps.get_or_init(|| steps.unwrap_or_default()))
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
        let ferry = own_program()?;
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
                command = self.steps()?.for_one(host);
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
}

fn own_program() -> Result<PathBuf> {
    std::env::current_exe().context("cannot find Ferry's own program")
}

fn spawn(mut command: Command, goal: &str, stderr: PipeWriter) -> Result<Started> {
    let program = command.get_program().to_owned();
    let start = move || {
        let ((stdin, input), (output, stdout)) = (io::pipe()?, io::pipe()?);
        // In a group of its own, Ctrl-C does not end it before the ranks have heard.
        command.stdin(stdin).stdout(stdout).stderr(stderr).process_group(0);
        let unblock = || {
            signals::unblock_all();
            Ok(())
        };
        // SAFETY: that makes only system calls.
        unsafe { command.pre_exec(unblock) };
        Ok(Started { pid: Pid::from_child(&command.spawn()?), input, output })
    };
    start().map_err(|error| Failure::cannot_run(format_args!("{} to reach {goal}", program.display()), error))
}
