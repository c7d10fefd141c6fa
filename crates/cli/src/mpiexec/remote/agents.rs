//! The supervisor's view of the job's agents.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, PipeReader, PipeWriter};
use std::os::fd::OwnedFd;
use std::time::{Duration, Instant};

use rustix::process::{Pid, RawPid, Signal};

use super::frame::Frame;
use super::link::{Link, Pulse};
use super::order::Order;
use super::start::Started;
use super::step::{self, Call, Outcome};
use crate::failure::{Context, Failure, Result};
use crate::mpiexec::diagnosis::name_all_ranks;
use crate::mpiexec::news::News;
use crate::mpiexec::output::Output;
use crate::mpiexec::plan::Plan;
use crate::mpiexec::reaper;
use crate::mpiexec::sink::Channel;
use crate::mpiexec::watch::{self, Interest, Sources};
use crate::mpiexec::{input, spawn};

const FILES_PER_HOST: u64 = 12;
/// A rank that is reported unreachable may just have died, and its agent gets this long to say so.
const AGENTS_TURN: Duration = Duration::from_secs(1);

pub struct Agents<'a> {
    plan: &'a Plan,
    sources: Sources,
    /// By host.
    links: BTreeMap<usize, Link>,
    /// Those whose agents in the common step have yet to answer, each with the pipe for another srun's messages.
    calls: BTreeMap<usize, (Call, PipeWriter)>,
    /// The hosts whose links have something to do.
    due: BTreeSet<usize>,
    /// The ssh and srun commands that have not exited.
    commands: BTreeSet<RawPid>,
    running: BTreeSet<usize>,
    /// The hosts that have yet to start their ranks.
    starting: BTreeSet<usize>,
    /// The launchers of spawned jobs that have not exited, by host and number.
    spawned: BTreeSet<(usize, usize)>,
    /// When the latest piece of a record came.
    pub last_record: Option<Instant>,
    /// When to act on a report, with the rank that made it and the rank that it cannot reach.
    reports: BTreeSet<(Instant, usize, usize)>,
    pulse: Pulse,
}

impl<'a> Agents<'a> {
    pub fn new(plan: &'a Plan) -> io::Result<Self> {
        let (links, calls, due, commands, running, reports) = Default::default();
        Ok(Self {
            plan,
            sources: Sources::new()?,
            links,
            calls,
            due,
            commands,
            running,
            starting: (0..plan.hosts.len()).collect(),
            spawned: BTreeSet::new(),
            last_record: None,
            reports,
            pulse: Pulse::new(ferry_settings::HOST_TIMEOUT.get()),
        })
    }

    pub fn start(&mut self, output: &mut Output) -> Result<()> {
        let plan = self.plan;
        spawn::raise_file_limit(plan.hosts.len(), "hosts", FILES_PER_HOST)?;
        let reading: BTreeSet<_> = plan.stdin_ranks.iter().map(|&rank| plan.layout.host_of(rank)).collect();
        let copies = (!reading.is_empty()).then(|| input::copies(reading.len())).transpose();
        let copies = copies.context("cannot pass on standard input")?.into_iter().flat_map(|(pipes, _)| pipes);
        let mut stdin: BTreeMap<_, _> = reading.into_iter().zip(copies).collect();
        let orders = Order::for_each_host(plan)?;
        let pipes = plan.hosts.iter().map(|_| io::pipe()).collect::<io::Result<Vec<_>>>().context("cannot set up")?;
        let mut in_step = self.start_step(&pipes[0].1)?;
        for (host, (order, (stderr, complaints))) in orders.zip(pipes).enumerate() {
            let mut link = if let Some((call, link)) = in_step.remove(&*plan.hosts[host]) {
                self.calls.insert(host, (call, complaints));
                link
            } else {
                let [input, output] = self.start_alone(host, complaints)?;
                Link::new(input, output)
            };
            if let Some(stdin) = stdin.remove(&host) {
                link.send_from(0, stdin.into());
            }
            link.send(Frame::Order(Box::new(order)));
            self.attach(host, link, stderr, output).context("cannot watch an agent")?;
        }
        self.running.extend(0..plan.size);
        Ok(())
    }

    fn start_step(&mut self, stderr: &PipeWriter) -> Result<BTreeMap<&'a str, (Call, Link)>> {
        let hosts = self.plan.starter.sharing_a_step(&self.plan.hosts)?;
        if hosts.is_empty() {
            return Ok(BTreeMap::new());
        }
        let stderr = stderr.try_clone().context("cannot set up")?;
        let Started { pid, input, output } = self.plan.starter.start_step(&hosts, stderr)?;
        self.commands.insert(pid.as_raw_pid());
        let calls = step::call_all(&hosts, input, output).context("cannot call the agents")?;
        Ok(hosts.into_iter().zip(calls).collect())
    }

    /// Gives the two ends of its link.
    fn start_alone(&mut self, host: usize, stderr: PipeWriter) -> Result<[OwnedFd; 2]> {
        let Started { pid, input, output } = self.plan.starter.start(&self.plan.hosts[host], stderr)?;
        self.commands.insert(pid.as_raw_pid());
        Ok([output.into(), input.into()])
    }

    /// An agent that cannot be called, as behind a firewall, is started again in a step of its own.
    fn follow_up_call(&mut self, host: usize, link: &mut Link) -> Result<()> {
        let Some((call, stderr)) = self.calls.remove(&host) else { return Ok(()) };
        let ends = match call.outcome() {
            Some(Outcome::Answered(socket)) => [socket.try_clone().context("cannot watch an agent")?, socket],
            Some(Outcome::Failed) => self.start_alone(host, stderr)?,
            None => return Ok(()),
        };
        link.reconnect(ends, &self.sources, host).context("cannot watch an agent")
    }

    fn attach(&mut self, host: usize, mut link: Link, stderr: PipeReader, output: &mut Output) -> io::Result<()> {
        for (tunnel, channel) in [(1, Channel::Stdout), (2, Channel::Stderr)] {
            let (reader, writer) = io::pipe()?;
            output.add(2 * host, channel, reader.into())?;
            link.deliver_to(tunnel, writer.into());
        }
        output.add(2 * host + 1, Channel::Stderr, stderr.into())?;
        link.enrol(&self.sources, host)?;
        self.links.insert(host, link);
        Ok(())
    }

    pub fn run_ranks(&self) -> bool {
        !self.running.is_empty() || !self.spawned.is_empty()
    }

    pub fn have_started(&self) -> bool {
        self.starting.is_empty()
    }

    /// Whether some agent has yet to finish, or to deliver its ranks' output.
    pub fn are_linked(&self) -> bool {
        !self.links.is_empty()
    }

    pub fn have_commands(&self) -> bool {
        !self.commands.is_empty()
    }

    pub fn command_exited(&mut self, pid: Pid) {
        self.commands.remove(&pid.as_raw_pid());
    }

    pub fn kill_commands(self) {
        reaper::kill_children(self.commands.into_iter().filter_map(Pid::from_raw));
    }

    pub fn interest(&self) -> Interest<'_> {
        watch::readable(&self.sources)
    }

    pub fn deadline(&self) -> Instant {
        let report = self.reports.first().map_or(self.pulse.next, |report| report.0);
        if self.due.is_empty() { report.min(self.pulse.next) } else { Instant::now() }
    }

    /// Writes to a rank's PMI socket, or with `None` closes it.
    pub fn tell(&mut self, rank: usize, line: Option<String>) {
        let host = self.plan.layout.host_of(rank);
        if let Some(link) = self.links.get_mut(&host) {
            link.send(Frame::Reply(rank, line));
            self.due.insert(host);
        }
    }

    pub fn signal(&mut self, signal: Signal) {
        self.tell_all(|| Frame::Signal(signal.as_raw()));
    }

    pub fn announce_death(&mut self, rank: usize) {
        self.tell_all(|| Frame::Death(rank));
    }

    /// An agent that has yet to answer starts nothing once its link closes.
    pub fn end(&mut self, patience: Duration) {
        self.links.retain(|_, link| link.is_greeted);
        self.calls.clear();
        self.tell_all(|| Frame::End(patience));
    }

    fn tell_all(&mut self, frame: impl Fn() -> Frame) {
        self.links.values_mut().for_each(|link| link.send(frame()));
        self.due.extend(self.links.keys());
    }

    pub fn note_unreachable(&mut self, reporter: usize, rank: usize) {
        self.reports.insert((Instant::now() + AGENTS_TURN, reporter, rank));
    }

    /// Call in every turn of the event loop.
    pub fn exchange(&mut self) -> Vec<News> {
        if self.pulse.is_due() {
            self.links.values_mut().for_each(|link| link.beat(&self.pulse));
            self.due.extend(self.links.keys());
        }
        self.due.extend(self.sources.ready());
        let mut news = Vec::new();
        std::mem::take(&mut self.due).into_iter().for_each(|host| self.pump(host, &mut news));
        while let Some((_, reporter, rank)) = self.reports.first().copied().filter(|report| report.0 <= Instant::now())
        {
            self.reports.pop_first();
            if self.running.contains(&reporter) && self.running.remove(&rank) {
                let (its_host, reporters_host) = (self.plan.host_of(rank), self.plan.host_of(reporter));
                let cause =
                    format!("rank {rank} on {its_host} cannot be reached from rank {reporter} on {reporters_host}");
                news.push(News::Lost(vec![rank], cause));
            }
        }
        news
    }

    fn pump(&mut self, host: usize, news: &mut Vec<News>) {
        let Some(mut link) = self.links.remove(&host) else { return };
        for frame in link.pump() {
            match frame {
                Frame::Started => _ = self.starting.remove(&host),
                Frame::News(told) => news.extend(self.follow(host, told)),
                Frame::AskTime => {
                    link.send(Frame::Time(ferry_record::now()));
                    self.due.insert(host);
                }
                Frame::Record(rank, piece) => news.extend(self.keep_record(rank, &piece).err().map(News::Failed)),
                _ => {}
            }
        }
        if link.fault.is_some() {
            news.extend(self.follow_up_call(host, &mut link).err().map(News::Failed));
        }
        if link.fault.is_none() && !link.has_delivered_all() {
            self.links.insert(host, link);
            return;
        }
        self.spawned.retain(|&(its_host, _)| its_host != host);
        let mut ranks = self.plan.layout.ranks_on(host);
        ranks.retain(|rank| self.running.remove(rank));
        let is_cut_short = !link.has_delivered_all() && !self.plan.tolerant;
        let (name, cause) = (&self.plan.hosts[host], link.fault.unwrap_or("its agent gave up".into()));
        if !link.is_greeted {
            let hint = "it needs a login without a password, and this version of Ferry at the same path";
            news.push(News::Failed(Failure::new(1, format!("cannot start an agent on {name}: {cause}; {hint}"))));
        } else if !ranks.is_empty() {
            let message = format!("lost host {name} with {}: {cause}", name_all_ranks(&ranks));
            news.push(News::Lost(ranks, message));
        } else if is_cut_short {
            news.push(News::Failed(Failure::new(1, format!("lost host {name} with the end of its output: {cause}"))));
        }
    }

    /// Keeps track of what still runs, and names the host. News of ranks that have been given up is dropped.
    fn follow(&mut self, host: usize, news: News) -> Option<News> {
        match news {
            News::RunsAs(rank, _) => (rank < self.plan.size).then_some(news),
            News::Request(rank, _) => self.running.contains(&rank).then_some(news),
            News::Exited(rank, _) => self.running.remove(&rank).then_some(news),
            News::Spawned(rank, (_, number)) => {
                self.spawned.insert((host, number));
                Some(News::Spawned(rank, (host, number)))
            }
            News::SpawnedJobEnded((_, number), ending, code) => {
                self.spawned.take(&(host, number)).map(|job| News::SpawnedJobEnded(job, ending, code))
            }
            News::Failed(Failure { code, message }) if !message.is_empty() => {
                Some(News::Failed(Failure::new(code, format!("on {}: {message}", self.plan.hosts[host]))))
            }
            News::Failed(_) | News::Lost(..) => Some(news),
        }
    }

    fn keep_record(&mut self, rank: usize, piece: &[u8]) -> Result<()> {
        let Some(record) = self.plan.record.as_ref().filter(|_| rank < self.plan.size) else { return Ok(()) };
        self.last_record = Some(Instant::now());
        record.import(rank, piece).context(format_args!("cannot keep the record of rank {rank}"))
    }
}
