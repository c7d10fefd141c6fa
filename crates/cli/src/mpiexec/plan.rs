//! What the job consists of, settled and checked before any rank starts.

use std::ffi::{OsStr, OsString};
use std::io::{self, IsTerminal};
use std::rc::Rc;
use std::time::Duration;

use ferry_os::topology;
use ferry_pmi::Layout;
use ferry_pmi::environment::LAYOUT;

use super::hosts::Allocation;
use super::options::{Options, Stdin};
use super::placement::{self, CoreList, Cpus, gpus};
use super::program::Program;
use super::remote::Starter;
use super::routing::{Label, Origin, Routing};
use super::slots;
use crate::failure::{Context, Failure, Result};

const GRACE_AFTER_SIGNAL: Duration = Duration::from_secs(2);
const GRACE_AFTER_FAILURE: Duration = Duration::from_secs(1);

/// The ranks that this process starts.
#[derive(Clone, Copy, PartialEq)]
pub enum Share {
    Whole,
    /// Agents start them all.
    Nothing,
    /// It is the agent for this host.
    Host(usize),
}

pub struct Plan {
    pub share: Share,
    /// The ranks of that share, in rising order.
    pub local_ranks: Vec<usize>,
    /// An agent knows only its own.
    pub hosts: Vec<String>,
    pub layout: Layout,
    pub starter: Starter,
    pub command_line: Vec<OsString>,
    /// Whether mpiexec's output goes to a terminal.
    pub terminal: bool,
    pub job_id: u64,
    pub secret: u128,
    pub programs: Vec<Program>,
    pub size: usize,
    pub universe_size: usize,
    pub cores: usize,
    pub busy_cores: usize,
    pub host: String,
    /// The processors of each local rank.
    pub placed: Vec<Cpus>,
    /// The list of GPUs that each local rank sees, if they are dealt out.
    pub gpus: Vec<String>,
    /// Under a rank file, the cores of each rank. Not for an agent.
    pub pinned: Vec<Option<CoreList>>,
    /// For spawned jobs. Not for an agent.
    pub slots: Vec<slots::Host>,
    pub has_spare_hosts: bool,
    /// In rising order.
    pub stdin_ranks: Vec<usize>,
    pub routing: Routing,
    pub timeout: Option<Duration>,
    pub grace: Option<Duration>,
    /// Whether the ranks wait in `MPI_Init` for a debugger that has started mpiexec.
    pub is_debugged: bool,
    pub tolerant: bool,
    pub reports_exits: bool,
    /// Where calls and messages are recorded, if they are.
    pub record: Option<Rc<ferry_record::Reader>>,
}

impl Plan {
    pub fn new(options: Options) -> Result<Self> {
        let allocation = Allocation::new(&options)?;
        let share = if allocation.is_on_this_host() { Share::Whole } else { Share::Nothing };
        let plan = Self::of_share(options, allocation, share)?;
        plan.routing.empty_files(
            (0..plan.size).map(|rank| (rank, Origin { host: plan.host_of(rank), number: plan.layout.host_of(rank) })),
        )?;
        Ok(plan)
    }

    pub fn of_share(options: Options, allocation: Allocation, share: Share) -> Result<Self> {
        let (host, usable) = (ferry_os::host_name(), topology::usable_cpus());
        let Allocation { hosts, layout, ranks, pinned, slots } = allocation;
        let local_ranks = match share {
            Share::Whole => layout.ranks_on(0),
            Share::Nothing => Vec::new(),
            Share::Host(host) => layout.ranks_on(host),
        };
        let (mut programs, mut size) = (Vec::new(), 0);
        for (app, count) in options.apps.into_iter().zip(ranks) {
            let ranks = size..size + count;
            size = ranks.end;
            programs.push(match local_ranks.iter().any(|rank| ranks.contains(rank)) {
                true => Program::new(app, ranks, &options.shared, &host)?,
                false => Program::elsewhere(app, ranks, &options.shared),
            });
        }
        let placed = options.placement.place(local_ranks.len(), &pinned).map_err(Failure::usage)?;
        let gpus = deal_out_gpus(options.placement.gpus, &placed, &local_ranks, &mut programs, &host)?;
        options.placement.report(&local_ranks, &placed, &gpus, &host);
        report_bad_settings(&mut programs, share);
        for Program { variables, .. } in &mut programs {
            super::redirect::stop_open_mpi(size, variables);
            variables.extend((share != Share::Whole).then(|| (LAYOUT.into(), layout.to_string().into())));
            variables.extend(options.starter.variables());
        }
        let cores =
            placement::cpus_in_use(&placed).unwrap_or(usize::MAX).min(topology::allowed_cpus().len().max(usable));
        let spare: usize = slots.iter().map(|host| host.spare).sum();
        let has_spare_hosts = slots.iter().any(|offered| !offered.name.eq_ignore_ascii_case(&hosts[0]));
        Ok(Self {
            share,
            local_ranks,
            hosts,
            layout,
            starter: options.starter,
            command_line: options.command_line,
            terminal: io::stdout().is_terminal(),
            job_id: ferry_os::random_bits().context("cannot make a job id")? as u64,
            secret: ferry_os::random_bits().context("cannot make the job's secret")?,
            programs,
            size,
            universe_size: options.universe_size.unwrap_or(if spare > 0 { size + spare } else { usable.max(size + 1) }),
            cores,
            busy_cores: cores.min(usable),
            host,
            placed,
            gpus,
            pinned,
            slots,
            has_spare_hosts,
            stdin_ranks: stdin_ranks(options.stdin, size)?,
            routing: options.routing,
            timeout: options.timeout,
            grace: options.grace,
            is_debugged: super::mpir::is_being_debugged(),
            tolerant: options.tolerant,
            reports_exits: options.reports_exits,
            record: None,
        })
    }

    /// What starts each line of the ranks that this process starts.
    pub fn label(&self) -> Option<Label> {
        self.routing.label(self.origin()).filter(|_| self.share != Share::Nothing)
    }

    pub fn origin(&self) -> Origin<'_> {
        Origin { host: &self.hosts[0], number: if let Share::Host(number) = self.share { number } else { 0 } }
    }

    pub fn reads_stdin(&self, rank: usize) -> bool {
        self.stdin_ranks.binary_search(&rank).is_ok()
    }

    pub fn local_readers(&self) -> usize {
        self.local_ranks.iter().filter(|&&rank| self.reads_stdin(rank)).count()
    }

    pub fn grace_after_signal(&self) -> Duration {
        self.grace.unwrap_or(GRACE_AFTER_SIGNAL)
    }

    pub fn grace_after_failure(&self) -> Duration {
        self.grace.unwrap_or(GRACE_AFTER_FAILURE)
    }

    /// Not for an agent.
    pub fn host_of(&self, rank: usize) -> &str {
        &self.hosts[self.layout.host_of(rank)]
    }
}

fn deal_out_gpus(
    each: Option<usize>,
    placed: &[Cpus],
    ranks: &[usize],
    programs: &mut [Program],
    host: &str,
) -> Result<Vec<String>> {
    let first = programs.iter().find(|program| ranks.first().is_some_and(|rank| program.ranks.contains(rank)));
    let Some((each, first)) = each.zip(first) else { return Ok(Vec::new()) };
    let lists = gpus::deal_out(each, placed, &first.variables)
        .map_err(|cause| Failure::new(1, format!("--gpus-per-rank {each} finds too few GPUs on {host}: {cause}")))?;
    programs.iter_mut().for_each(|program| _ = program.variables.remove(OsStr::new(gpus::VISIBLE)));
    Ok(lists)
}

fn report_bad_settings(programs: &mut [Program], share: Share) {
    let report = ferry_settings::Report::of(programs.iter().flat_map(|program| &program.variables));
    let Some(names) = report.names() else { return };
    if !matches!(share, Share::Host(_)) {
        report.print();
    }
    for program in programs {
        program.variables.insert(ferry_settings::REPORTED.into(), names.as_str().into());
    }
}

fn stdin_ranks(stdin: Stdin, size: usize) -> Result<Vec<usize>> {
    match stdin {
        Stdin::First => Ok(vec![0]),
        Stdin::Nobody => Ok(Vec::new()),
        Stdin::All => Ok((0..size).collect()),
        Stdin::Ranks(ranges) => match ranges.iter().map(|range| *range.end()).find(|&rank| rank >= size) {
            Some(rank) => Err(Failure::usage(format!("--stdin names rank {rank}, but the last rank is {}", size - 1))),
            None => Ok((0..size).filter(|rank| ranges.iter().any(|range| range.contains(rank))).collect()),
        },
    }
}
