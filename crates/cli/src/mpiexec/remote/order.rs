//! What an agent is told to run. It reads mpiexec's own command line again, so every option reaches it.

use std::env;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;

use serde::{Deserialize, Serialize};

use crate::failure::{Context, Failure, Result};
use crate::mpiexec::exec::replace_environment;
use crate::mpiexec::hosts::Allocation;
use crate::mpiexec::options::{self, Request};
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

#[derive(Serialize, Deserialize)]
pub struct Order {
    host: usize,
    allocation: Allocation,
    job_id: u64,
    secret: u128,
    universe_size: usize,
    terminal: bool,
    is_debugged: bool,
    has_spare_hosts: bool,
    directory: OsString,
    variables: Vec<(OsString, OsString)>,
    command_line: Vec<OsString>,
}

impl Order {
    pub fn for_each_host(plan: &Plan) -> Result<impl Iterator<Item = Self>> {
        let directory = env::current_dir().context("cannot find the working directory")?;
        let variables: Vec<_> = env::vars_os().filter(|(name, _)| !is_of_host(name)).collect();
        Ok(plan.hosts.iter().enumerate().map(move |(host, name)| Self {
            host,
            allocation: Allocation {
                hosts: vec![name.clone()],
                layout: plan.layout.clone(),
                ranks: plan.programs.iter().map(|program| program.ranks.len()).collect(),
                pinned: plan.layout.ranks_on(host).iter().filter_map(|&rank| plan.pinned.get(rank).cloned()).collect(),
                slots: Vec::new(),
            },
            job_id: plan.job_id,
            secret: plan.secret,
            universe_size: plan.universe_size,
            terminal: plan.terminal,
            is_debugged: plan.is_debugged,
            has_spare_hosts: plan.has_spare_hosts,
            directory: directory.clone().into(),
            variables: variables.clone(),
            command_line: plan.command_line.clone(),
        }))
    }

    /// Takes on mpiexec's directory and variables, and plans this host's part of the job.
    pub fn accept(self) -> Result<Plan> {
        let own = env::vars_os().filter(|(name, _)| is_of_host(name));
        // SAFETY: this process has one thread.
        unsafe { replace_environment(own.chain(self.variables).collect()) };
        let Request::Run(mut options) = options::parse(&self.command_line)? else {
            return Err(Failure::usage("the order is malformed"));
        };
        let needs_directory =
            options.shared.wdir.is_none() && options.apps.iter().any(|app| app.setting.wdir.is_none());
        if let Err(cause) = env::set_current_dir(&self.directory)
            && needs_directory
        {
            return Err(Failure::new(1, format!("cannot work in {}: {cause}; see -wdir", self.directory.display())));
        }
        options.universe_size = Some(self.universe_size);
        let wishes = std::mem::take(&mut options.recording);
        let own_share = Plan::of_share(*options, self.allocation, Share::Host(self.host))?;
        let Self { job_id, secret, terminal, is_debugged, has_spare_hosts, .. } = self;
        let mut plan = Plan { job_id, secret, terminal, is_debugged, has_spare_hosts, ..own_share };
        wishes.make_record(&mut plan)?;
        Ok(plan)
    }
}
