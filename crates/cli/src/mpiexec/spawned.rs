//! Jobs that `MPI_Comm_spawn` asks for. Each has a launcher of its own, which runs it as mpiexec runs any job.
//!
//! The supervisor of the job that asks starts that launcher, passes its output on, and fails with it while they are connected.
//! A program with no such supervisor starts the launcher itself.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::{AsFd, FromRawFd, RawFd};

use ferry_pmi::environment::{PARENT_PORT, info_variable};
use ferry_pmi::spawn::{self, Request, STARTED};
use rustix::io::FdFlags;

use super::exec::replace_environment;
use super::hosts::{self, Allocation, HostList};
use super::news::Ending;
use super::options::{App, Options, Setting, Stdin};
use super::placement::{Binding, Placement};
use super::plan::{Plan, Share};
use super::remote::Starter;
use super::{slots, supervisor};
use crate::failure::{Context, Failure, Result};

/// Under a supervisor, the launcher gets this argument, and writes its job's [`Ending`], if any, to this descriptor.
pub const SUPERVISED: &str = "--supervised";
pub const ENDING_FD: RawFd = 3;
/// The info keys that the new processes see in `MPI_INFO_ENV`.
const PASSED_ON: [&str; 7] =
    ["appnum", "arch", "file", "soft", "thread_level", "mpi_initial_errhandler", "mpi_memory_alloc_kinds"];

/// What a launcher owes to those who asked for its job.
pub struct Requester {
    socket: File,
    endings: Option<File>,
}

impl Requester {
    /// If the process that asked is gone, the new ranks fail to reach it.
    pub fn say_started(&self) {
        let _ = (&self.socket).write_all(&[STARTED]);
    }

    /// That is for the parents to handle, and no failure of their job.
    pub fn refuse(&self, failure: Failure) -> u8 {
        let _ = (&self.socket).write_all(failure.message.as_bytes());
        self.report(Ending::Extinct);
        0
    }

    pub fn report(&self, ending: Ending) {
        let _ = self.endings.as_ref().map(|mut pipe| pipe.write_all(&[ending as u8]));
    }
}

/// The launcher's `main`.
pub fn run(args: &[OsString]) -> Result<u8> {
    // SAFETY: the supervisor that passes this argument opened the descriptor for us.
    let endings = (args == [SUPERVISED]).then(|| unsafe { File::from_raw_fd(ENDING_FD) });
    endings.iter().try_for_each(|pipe| rustix::io::fcntl_setfd(pipe, FdFlags::CLOEXEC)).context(SUPERVISED)?;
    let socket = io::stdin().as_fd().try_clone_to_owned().context("cannot read the request")?.into();
    let requester = Requester { socket, endings };
    match plan_for(&requester.socket) {
        Ok(plan) => supervisor::launch(&plan, Some(&requester)),
        Err(failure) => Ok(requester.refuse(failure)),
    }
}

fn plan_for(mut socket: &File) -> Result<Plan> {
    let mut bytes = Vec::new();
    socket.read_to_end(&mut bytes).context("cannot read the request")?;
    let request = Request::from_bytes(&bytes).ok_or_else(|| Failure::usage("the request is malformed"))?;
    std::env::set_current_dir(&request.directory).context("cannot enter the parent's working directory")?;
    // SAFETY: this process has one thread.
    unsafe { replace_environment(request.variables) };
    let size: usize = request.programs.iter().map(|program| program.ranks).sum();
    let (promised, spare) = (request.slots.hosts, request.slots.spare);
    let mut promised = slots::read_list(&promised).flat_map(|host| std::iter::repeat_n(host.name, host.slots));
    let mut options = Options {
        apps: request.programs.into_iter().map(|program| app_for(program, &mut promised)).collect(),
        // It holds a parent too.
        universe_size: request.universe_size.map(|parents| parents.max(size + 1)),
        tolerant: request.tolerant,
        shared: Setting { variables: vec![(PARENT_PORT.into(), request.port)], ..Setting::default() },
        // The parents may be bound to any core.
        placement: Placement { binding: Binding::None, ..Placement::default() },
        stdin: Stdin::Nobody,
        starter: Starter::inherited(),
        ..Options::default()
    };
    let allocation = Allocation { slots: slots::read_list(&spare).collect(), ..Allocation::new(&options)? };
    let Some(host) = allocation.hosts.iter().find(|host| !hosts::is_this_host(host)) else {
        let mut plan = Plan::of_share(options, allocation, Share::Whole)?;
        plan.host += ", in a spawned job,";
        return Ok(plan);
    };
    if !ferry_settings::REMOTE_CONNECT.get() {
        let need = "the parents' job runs on one host, and was started without FERRY_REMOTE_CONNECT=on";
        return Err(Failure::usage(format!("cannot start ranks on {host}: {need}")));
    }
    options.command_line = command_line(&options)?;
    Plan::of_share(options, allocation, Share::Nothing)
}

/// What tells an agent the same. It is told the ranks and their hosts apart from this.
fn command_line(options: &Options) -> Result<Vec<OsString>> {
    let assignments = |flag: &str, setting: &Setting| -> Vec<OsString> {
        setting.variables.iter().flat_map(|(name, value)| [flag.into(), name.clone(), value.clone()]).collect()
    };
    let mut words = ["--bind-to", "none", "--stdin", "none"].map(OsString::from).to_vec();
    words.extend(options.tolerant.then(|| "--with-ft=ulfm".into()));
    words.extend(assignments("-genv", &options.shared));
    for app in &options.apps {
        if app.command.contains(&":".into()) {
            return Err(Failure::usage("a program on another host cannot get a lone colon as an argument"));
        }
        words.extend(app.setting.wdir.iter().flat_map(|wdir| ["-wdir".into(), wdir.into()]));
        words.extend(app.path.iter().flat_map(|path| ["-path".into(), path.clone()]));
        words.extend(assignments("-env", &app.setting));
        words.extend(["--".into()].into_iter().chain(app.command.clone()).chain([":".into()]));
    }
    Ok(words)
}

fn app_for(program: spawn::Program, promised: impl Iterator<Item = String>) -> App {
    let hosts: Vec<_> = promised.take(program.ranks_without_host()).map(|host| format!("[{host}]:1")).collect();
    let mut app = App {
        command: program.command,
        ranks: Some(program.ranks),
        hosts: Some(HostList::Text(if hosts.is_empty() { "localhost".into() } else { hosts.join(",") })),
        ..App::default()
    };
    for (key, value) in program.info {
        match &*key.to_string_lossy() {
            "wdir" => app.setting.wdir = Some(value.into()),
            "path" => app.path = Some(value),
            "host" => app.hosts = Some(HostList::Text(value.to_string_lossy().into())),
            "hostfile" => app.hosts = Some(HostList::File(value.into())),
            "env" => {
                let text = value.to_string_lossy();
                let assignments = text.lines().filter_map(|line| line.split_once('='));
                app.setting.variables.extend(assignments.map(|(name, value)| (name.into(), value.into())));
            }
            key if PASSED_ON.contains(&key) => app.setting.variables.push((info_variable(key), value)),
            _ => {}
        }
    }
    app
}
