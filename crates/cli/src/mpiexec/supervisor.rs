//! The life of a job: start the ranks, serve them until they exit or one fails, and leave nothing behind.

use std::collections::BTreeMap;
use std::io;
use std::os::fd::OwnedFd;
use std::time::{Duration, Instant};

use ferry_os::obituary::Obituary;
use rustix::io::Errno;
use rustix::process::{Pid, RawPid, Signal};

use super::diagnosis::Diagnosis;
use super::guard::{Lifeline, Notice};
use super::output::Output;
use super::plan::{Plan, Share};
use super::pmi_server::PmiServer;
use super::remote::{Agents, News};
use super::signals::{self, SignalSet};
use super::sink::Channel;
use super::spawn::{Image, Rank, Spawner};
use super::spawned::{Launchers, Requester};
use super::verdict::{Event, Verdict};
use super::{reaper, watch};
use crate::failure::{Context, Failure, Result};

/// How long a process that a rank left behind, such as a `tee`, may go on writing.
pub const LINGER: Duration = Duration::from_millis(500);
/// How long a job that was told to end waits for a stalled reader of its output.
const STALLED_READER: Duration = Duration::from_secs(1);
/// How long agents get to finish once a job was told to end, and ssh or srun to exit after that.
const AGENTS_EXIT: Duration = Duration::from_secs(3);
/// What `timeout` exits with.
const TIMED_OUT: u8 = 124;

struct Supervisor<'a> {
    plan: &'a Plan,
    lifeline: Lifeline,
    child_exits: OwnedFd,
    /// The ranks and launchers that have not exited, by process id.
    running: BTreeMap<RawPid, usize>,
    launchers: Launchers,
    /// In a job that spans hosts, they run all ranks.
    agents: Option<Agents<'a>>,
    pmi: PmiServer,
    output: Output,
    verdict: Verdict,
    diagnosis: Diagnosis,
    obituary: Option<Obituary>,
    /// When the job will be ended, and why.
    limit: Option<(Instant, Failure)>,
    /// Set once a signal or the time limit has asked for the end.
    hurried: bool,
}

pub fn run(plan: &Plan, lifeline: Lifeline, requester: Option<&Requester>) -> Result<u8> {
    reaper::adopt_orphans();
    let mut job = Supervisor::new(plan, lifeline).context("cannot set up the job")?;
    let started = job.start().and_then(|()| if requester.is_some() { job.await_agents() } else { Ok(()) });
    let outcome = match (started, requester) {
        (Ok(()), _) => {
            requester.inspect(|requester| requester.say_started());
            job.serve().context("cannot watch the job")
        }
        (Err(failure), Some(requester)) => Err(Failure::new(requester.refuse(failure), "")),
        (Err(failure), None) => Err(failure),
    };
    if let Err(failure) = outcome {
        job.verdict.end(failure);
    }
    job.dismiss_agents().context("cannot watch the job")?;
    reaper::kill_children(job.pids());
    reaper::kill_descendants();
    job.verdict.explain(&job.diagnosis.explanation(job.verdict.ended()));
    job.deliver_rest().context("cannot write the job's output")?;
    requester.filter(|_| !job.verdict.ended()).inspect(|requester| requester.say_all_well());
    Ok(job.verdict.code())
}

impl<'a> Supervisor<'a> {
    fn new(plan: &'a Plan, lifeline: Lifeline) -> io::Result<Self> {
        let time_limit = |timeout: Duration| {
            let message = format!("the job was ended at its time limit of {} s", timeout.as_secs_f64());
            (Instant::now() + timeout, Failure::new(TIMED_OUT, message))
        };
        Ok(Self {
            plan,
            lifeline,
            child_exits: SignalSet::of([Signal::CHILD]).descriptor()?,
            running: BTreeMap::new(),
            launchers: Launchers::default(),
            agents: (plan.share == Share::Nothing).then(|| Agents::new(plan)).transpose()?,
            pmi: PmiServer::new(plan)?,
            output: Output::new(plan.label())?,
            verdict: Verdict::new(plan.size, &plan.host, plan.tolerant),
            diagnosis: Diagnosis::new(plan),
            obituary: None,
            limit: plan.timeout.map(time_limit),
            hurried: false,
        })
    }

    fn start(&mut self) -> Result<()> {
        let Some(agents) = &mut self.agents else { return self.start_ranks(Spawner::new(self.plan)?) };
        self.verdict.spread_over(&self.plan.hosts, &self.plan.layout);
        for (appnum, program) in self.plan.programs.iter().enumerate() {
            program.ranks.clone().for_each(|rank| self.pmi.add_relayed(rank, appnum));
        }
        agents.start(&mut self.output).map(|()| leave_process_group())
    }

    /// A job that some host could not start is left with no verdict, as if that host were this one.
    fn await_agents(&mut self) -> Result<()> {
        while self.agents.as_ref().is_some_and(|agents| !agents.have_started()) {
            if self.verdict.ended() {
                let failure = Failure::new(1, self.verdict.take_message().unwrap_or_default());
                self.verdict = Verdict::new(self.plan.size, &self.plan.host, false);
                return Err(failure);
            }
            self.step(None).context("cannot watch the job")?;
        }
        Ok(())
    }

    fn start_ranks(&mut self, spawner: Spawner<'_>) -> Result<()> {
        self.obituary = spawner.open_obituary()?;
        for (appnum, program) in self.plan.programs.iter().enumerate() {
            let image = Image::new(appnum, program)?;
            for rank in program.ranks.clone() {
                self.attach(rank, appnum, spawner.spawn(&image, rank)?).context("cannot watch a rank")?;
            }
        }
        leave_process_group();
        Ok(())
    }

    fn attach(&mut self, rank: usize, appnum: usize, started: Rank) -> io::Result<()> {
        self.running.insert(started.pid.as_raw_pid(), rank);
        self.pmi.add(rank, appnum, started.pmi)?;
        self.output.add(rank, Channel::Stdout, started.stdout)?;
        self.output.add(rank, Channel::Stderr, started.stderr)
    }

    fn pids(&self) -> impl Iterator<Item = Pid> {
        self.running.keys().copied().filter_map(Pid::from_raw)
    }

    fn serve(&mut self) -> io::Result<()> {
        while !self.verdict.ended() && (!self.running.is_empty() || self.agents.as_ref().is_some_and(Agents::run_ranks))
        {
            self.step(None)?;
        }
        self.limit = None;
        let end = Instant::now() + LINGER;
        while !self.verdict.ended() && !self.output.all_closed() && reaper::has_children() && Instant::now() < end {
            self.step(Some(end))?;
        }
        Ok(())
    }

    /// Waits until the agents have ended their ranks and delivered their output.
    fn dismiss_agents(&mut self) -> io::Result<()> {
        let (mut is_told, mut latest) = (false, None);
        while let Some(agents) = self.agents.as_mut().filter(|agents| agents.are_linked() || agents.have_commands()) {
            if self.verdict.ended() && !std::mem::replace(&mut is_told, true) {
                agents.end();
            }
            latest = latest.map(|at: Instant| agents.last_record.map_or(at, |last| at.max(last + AGENTS_EXIT)));
            if (self.hurried || !agents.are_linked())
                && *latest.get_or_insert(Instant::now() + AGENTS_EXIT) <= Instant::now()
            {
                break;
            }
            self.step(latest)?;
        }
        self.agents = None;
        Ok(())
    }

    fn exchange_with_agents(&mut self) {
        let (to_relay, unreachable) =
            (std::mem::take(&mut self.pmi.to_relay), std::mem::take(&mut self.pmi.unreachable));
        let Some(agents) = &mut self.agents else { return };
        to_relay.iter().for_each(|(rank, line)| agents.tell(*rank, line.as_ref().map(String::as_bytes)));
        unreachable.into_iter().for_each(|(reporter, rank)| agents.note_unreachable(reporter, rank));
        for news in agents.exchange() {
            match news {
                News::Request(rank, bytes) => self.pmi.take_in(rank, &bytes),
                News::Exited(rank, exit) => self.record(rank, Event::Exited(exit)),
                News::Lost(ranks, cause) => {
                    self.verdict.give_up(&ranks, cause);
                    if !self.verdict.ended() {
                        ranks.into_iter().for_each(|rank| {
                            self.diagnosis.observe(rank, &Event::Exited(reaper::Exit::Signal(libc::SIGKILL)))
                        });
                    }
                }
                News::SpawnedJobEnded(code) => self.verdict.note_code(code),
                News::Failed(failure) => self.verdict.end(failure),
            }
            self.judge_requests();
            self.announce_losses();
        }
    }

    /// One turn of the event loop.
    fn step(&mut self, latest: Option<Instant>) -> io::Result<()> {
        let has_mail = !self.pmi.to_relay.is_empty() || !self.pmi.unreachable.is_empty();
        let exchange = self.agents.as_ref().map(|agents| if has_mail { Instant::now() } else { agents.deadline() });
        let deadlines = [
            latest,
            exchange,
            self.output.deadline(),
            self.diagnosis.deadline(),
            self.limit.as_ref().map(|limit| limit.0),
        ];
        let interests = [
            watch::readable(&self.lifeline),
            self.pmi.interest(),
            watch::readable(&self.child_exits),
            self.output.interest(),
            self.output.sink.interest(),
            self.diagnosis.interest(),
            self.agents.as_ref().and_then(Agents::interest),
        ];
        let [notice, requests, exits, output, _, callers, _] =
            watch::wait(interests, deadlines.into_iter().flatten().min())?;
        if notice {
            self.take_notice();
        }
        if requests {
            self.pmi.serve_ready();
            self.judge_requests();
        }
        if exits {
            self.collect_exits();
            self.announce_losses();
        }
        if output {
            self.output.read_ready();
        }
        self.exchange_with_agents();
        self.diagnose(callers);
        self.act_on_deadlines();
        self.flush();
        Ok(())
    }

    fn take_notice(&mut self) {
        match self.lifeline.receive() {
            Notice::GuardDied => {
                self.hurried = true;
                self.verdict.end(Failure::new(signals::exit_code(libc::SIGKILL), ""));
            }
            Notice::Signal { signal, from_terminal } => {
                // Launchers are not in the terminal's process group.
                let unaware = |pid: &Pid| !from_terminal || self.launchers.has(self.running[&pid.as_raw_pid()]);
                for pid in self.pids().filter(unaware) {
                    let _ = rustix::process::kill_process(pid, signal);
                }
                self.agents.iter_mut().for_each(|agents| agents.signal(signal));
                if signals::ENDING.contains(&signal) && !std::mem::replace(&mut self.hurried, true) {
                    self.start_grace(signal.as_raw());
                }
            }
        }
    }

    fn start_grace(&mut self, signal: i32) {
        let (name, grace) = (signals::describe(signal), self.plan.grace);
        let message = format!("killed the ranks that still ran {} s after {name}; see --grace", grace.as_secs_f64());
        self.limit = Some((Instant::now() + grace, Failure::new(signals::exit_code(signal), message)));
        self.verdict.interrupt(signal);
    }

    fn record(&mut self, rank: usize, event: Event) {
        if !self.verdict.ended() {
            self.diagnosis.observe(rank, &event);
        }
        self.verdict.record(rank, event);
    }

    fn diagnose(&mut self, has_callers: bool) {
        for (rank, probe) in self.diagnosis.act(has_callers) {
            self.pmi.reply(rank, &probe.to_string());
        }
        self.diagnosis.deadlock().into_iter().for_each(|failure| self.verdict.end(failure));
    }

    fn judge_requests(&mut self) {
        for (rank, event) in self.pmi.take_events() {
            self.record(rank, event);
        }
        for socket in std::mem::take(&mut self.pmi.launcher_sockets) {
            let started = self.launchers.start(socket, self.plan.size, &mut self.output);
            self.running.extend(started.map(|(pid, number)| (pid.as_raw_pid(), number)));
        }
        if self.pmi.barrier_is_waiting() {
            self.verdict.check_barrier();
        }
    }

    fn collect_exits(&mut self) {
        // Clear the signal first, so that a later exit raises it again.
        let _ = rustix::io::read(&self.child_exits, &mut [0; size_of::<libc::signalfd_siginfo>()]);
        while let Some((pid, exit)) = reaper::next_exited() {
            self.agents.iter_mut().for_each(|agents| agents.command_exited(pid));
            let Some(rank) = self.running.remove(&pid.as_raw_pid()) else { continue };
            if self.launchers.has(rank) {
                match self.launchers.exited(rank, exit) {
                    Ok(code) => self.verdict.note_code(code),
                    Err(failure) => self.verdict.end(failure),
                }
            } else {
                self.pmi.serve_rest(rank);
                self.judge_requests();
                self.record(rank, Event::Exited(exit));
            }
        }
    }

    fn announce_losses(&mut self) {
        for (rank, message) in self.verdict.take_losses() {
            self.obituary.inspect(|obituary| obituary.publish(rank));
            self.agents.iter_mut().for_each(|agents| agents.announce_death(rank));
            self.pmi.write_off(rank);
            if !message.is_empty() {
                self.output.say(&message);
            }
        }
    }

    fn act_on_deadlines(&mut self) {
        let now = Instant::now();
        self.output.expire(now);
        if let Some((_, failure)) = self.limit.take_if(|limit| limit.0 <= now) {
            self.hurried = true;
            self.verdict.end(failure);
        }
    }

    fn flush(&mut self) {
        match self.output.sink.flush() {
            Ok(()) => {}
            // As in any pipeline, a reader that has seen enough needs no message.
            Err(Errno::PIPE) => self.verdict.end(Failure::new(signals::exit_code(libc::SIGPIPE), "")),
            Err(error) => self.verdict.end(Failure::new(1, format!("cannot write to standard output: {error}"))),
        }
    }

    /// Writes out what the dead ranks left in their pipes, and then why the job ended.
    fn deliver_rest(&mut self) -> io::Result<()> {
        loop {
            self.output.drain();
            self.flush();
            if !self.output.sink.is_empty() {
                if !self.wait_for_reader()? {
                    self.verdict.end(Failure::new(1, ""));
                    return Ok(());
                }
            } else if self.output.all_closed() {
                let Some(message) = self.verdict.take_message() else { return Ok(()) };
                self.output.say(&message);
            }
        }
    }

    /// Tells whether to go on writing.
    fn wait_for_reader(&mut self) -> io::Result<bool> {
        let patience = self.hurried.then(|| Instant::now() + STALLED_READER);
        let lifeline = watch::readable(&self.lifeline).filter(|_| !self.hurried);
        let [notice, writable] = watch::wait([lifeline, self.output.sink.interest()], patience)?;
        if notice {
            self.take_notice();
        }
        Ok(notice || writable)
    }
}

/// The ranks stay in mpiexec's process group, where they can read the terminal and obey its job control. The
/// supervisor leaves, so as to outlive a SIGKILL to that group; it may still write to the terminal.
fn leave_process_group() {
    SignalSet::of([Signal::TTOU]).block();
    let _ = rustix::process::setpgid(None, None);
}
