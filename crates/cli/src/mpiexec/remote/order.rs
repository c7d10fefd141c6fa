//! What an agent is told to run. It reads mpiexec's own command line again, so every option reaches it.

use std::env;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;

use ferry_pmi::Layout;
use ferry_pmi::spawn::Words;

use crate::failure::{Context, Failure, Result};
use crate::mpiexec::hosts::Allocation;
use crate::mpiexec::options::{self, Request};
use crate::mpiexec::placement::CoreList;
use crate::mpiexec::plan::{Plan, Share};

/// The variables that describe a host or a login, by how their names start. Ranks get their own host's.
const OF_HOST: [&str; 14] = [
    "HOSTNAME",
    "DISPLAY",
    "SSH_",
    "XDG_RUNTIME_DIR",
    "XDG_SESSION_",
    "DBUS_",
    "KRB5CCNAME",
    "SLURM_",
    "SLURMD_",
    "SLINGSHOT_",
    "CUDA_VISIBLE_DEVICES",
    "ROCR_VISIBLE_DEVICES",
    "ZE_AFFINITY_MASK",
    "GPU_DEVICE_ORDINAL",
];

fn is_of_host(name: &OsStr) -> bool {
    OF_HOST.iter().any(|start| name.as_bytes().starts_with(start.as_bytes())) && !super::srun::is_withheld(name)
}

/// The part that is the same for all hosts.
pub fn shared_part(plan: &Plan) -> Result<Vec<u8>> {
    let directory = env::current_dir().context("cannot find the working directory")?;
    let variables: Vec<_> = env::vars_os().filter(|(name, _)| !is_of_host(name)).flat_map(<[_; 2]>::from).collect();
    let ranks: Vec<_> = plan.programs.iter().map(|program| program.ranks.len().to_string().into()).collect();
    let Plan { job_id, secret, universe_size, layout, terminal, is_debugged, has_spare_hosts, .. } = plan;
    let facts: [&dyn ToString; 7] = [job_id, secret, universe_size, terminal, is_debugged, has_spare_hosts, layout];
    let list = |words: Vec<OsString>| [words.len().to_string().into()].into_iter().chain(words);
    let words = facts.into_iter().map(|fact| fact.to_string().into()).chain([directory.into()]);
    Ok(ferry_pmi::spawn::to_bytes(
        words.chain([ranks, variables, plan.command_line.clone()].into_iter().flat_map(list)),
    ))
}

pub fn for_host(shared_part: &[u8], plan: &Plan, host: usize) -> Vec<u8> {
    let pinned = plan.layout.ranks_on(host).into_iter().filter_map(|rank| plan.pinned.get(rank));
    let lists: Vec<OsString> = pinned.map(|list| list.as_ref().map_or("", CoreList::text).into()).collect();
    let words = [plan.hosts[host].clone().into(), lists.len().to_string().into()].into_iter().chain(lists);
    [shared_part, &ferry_pmi::spawn::to_bytes(words)].concat()
}

struct Order {
    job_id: u64,
    secret: u128,
    universe_size: usize,
    terminal: bool,
    is_debugged: bool,
    has_spare_hosts: bool,
    directory: OsString,
    variables: Vec<OsString>,
    command_line: Vec<OsString>,
    allocation: Allocation,
}

impl Order {
    fn read(bytes: &[u8]) -> Option<Self> {
        let mut words = Words::of(bytes)?;
        let (job_id, secret, universe_size, terminal, is_debugged, has_spare_hosts) =
            (words.parse()?, words.parse()?, words.parse()?, words.parse()?, words.parse()?, words.parse()?);
        let (layout, directory, ranks) = (words.parse::<String>()?, words.word()?, words.list(Words::parse)?);
        let (variables, command_line) = (words.list(Words::word)?, words.list(Words::word)?);
        let layout = Layout::parse(&layout, ranks.iter().sum())?;
        let hosts = vec![words.parse()?];
        let pinned = words.list(|words| words.parse::<String>().map(|list| CoreList::parse(&list)))?;
        let allocation = Allocation { hosts, layout, ranks, pinned, slots: Vec::new() };
        Some(Self {
            job_id,
            secret,
            universe_size,
            terminal,
            is_debugged,
            has_spare_hosts,
            directory,
            variables,
            command_line,
            allocation,
        })
    }
}

/// Takes on mpiexec's directory and variables, and plans the part of the job that runs on `host`.
pub fn accept(bytes: &[u8], host: usize) -> Result<Plan> {
    let malformed = || Failure::usage("the order is malformed");
    let order = Order::read(bytes).ok_or_else(malformed)?;
    // SAFETY: this process has one thread.
    unsafe {
        let own: Vec<_> = env::vars_os().filter(|(name, _)| is_of_host(name)).map(<[_; 2]>::from).collect();
        libc::clearenv();
        let all = own.iter().chain(order.variables.as_chunks().0);
        all.filter(|[name, _]| !name.as_bytes().contains(&b'=')).for_each(|[name, value]| env::set_var(name, value));
    }
    let Request::Run(mut options) = options::parse(&order.command_line)? else { return Err(malformed()) };
    let needs_directory = options.shared.wdir.is_none() && options.apps.iter().any(|app| app.setting.wdir.is_none());
    if let Err(cause) = env::set_current_dir(&order.directory)
        && needs_directory
    {
        return Err(Failure::new(1, format!("cannot work in {}: {cause}; see -wdir", order.directory.display())));
    }
    options.universe_size = Some(order.universe_size);
    let Order { job_id, secret, terminal, is_debugged, has_spare_hosts, .. } = order;
    let wishes = std::mem::take(&mut options.recording);
    let mut plan = Plan {
        job_id,
        secret,
        terminal,
        is_debugged,
        has_spare_hosts,
        ..Plan::of_share(*options, order.allocation, Share::Host(host))?
    };
    wishes.make_record(&mut plan)?;
    Ok(plan)
}
