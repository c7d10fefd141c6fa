//! The life of a job: start the ranks, serve them until they exit or one fails, and see to what they leave behind.

mod closing;

use std::io;
use std::time::{Duration, Instant};

use rustix::io::Errno;
use rustix::process::Signal;

use super::diagnosis::Diagnosis;
use super::guard::{self, Lifeline, Notice};
use super::local::LocalRanks;
use super::mpir::ProcessTable;
use super::news::{Event, News};
use super::output::Output;
use super::plan::{Plan, Share};
use super::pmi_server::PmiServer;
use super::reaper::{self, ChildExits, Exit};
use super::remote::Agents;
use super::signals::{self, SignalSet};
use super::spawned::Requester;
use super::verdict::Verdict;
use super::watch;
use crate::failure::{Context, Failure, Result};

/// What `timeout` exits with.
const TIMED_OUT: u8 = 124;

struct Supervisor<'a> {
    plan: &'a Plan,
    lifeline: Lifeline,
    child_exits: ChildExits,
    /// A job has either these or agents, which then run all ranks.
    local: Option<LocalRanks>,
    agents: Option<Agents<'a>>,
    pmi: PmiServer,
    output: Output,
    verdict: Verdict,
    diagnosis: Diagnosis,
    processes: ProcessTable,
    unstarted: usize,
    /// When the job will be ended, and why.
    limit: Option<(Instant, Failure)>,
    /// Set once a signal or the time limit has asked for the end.
    hurried: bool,
    /// How long the survivors get once the job has ended.
    patience: Duration,
}

/// Runs the job under a guard. `requester` is who asked for a spawned one.
pub fn launch(plan: &Plan, requester: Option<&Requester>) -> Result<u8> {
    let processes = ProcessTable::new(plan).context("cannot set up the job")?;
    guard::run(Some(processes), |lifeline| {
        reaper::adopt_orphans();
        let outcome = Supervisor::new(plan, lifeline, processes).context("cannot set up the job")?.run(requester);
        outcome.context("cannot watch the job").inspect_err(|_| reaper::kill_descendants())
    })
}

impl<'a> Supervisor<'a> {
    fn new(plan: &'a Plan, lifeline: Lifeline, processes: ProcessTable) -> io::Result<Self> {
        let time_limit = |timeout: Duration| {
            let message = format!("the job was ended at its time limit of {} s", timeout.as_secs_f64());
            (Instant::now() + timeout, Failure::new(TIMED_OUT, message))
        };
        Ok(Self {
            plan,
            lifeline,
            child_exits: ChildExits::new()?,
            local: (plan.share == Share::Whole).then(|| LocalRanks::new(plan)).transpose()?,
            agents: (plan.share == Share::Nothing).then(|| Agents::new(plan)).transpose()?,
            pmi: PmiServer::new(plan),
            output: Output::new(plan.label())?,
            verdict: Verdict::new(plan.size, &plan.host, plan.tolerant),
            diagnosis: Diagnosis::new(plan),
            processes,
            unstarted: plan.size,
            limit: plan.timeout.map(time_limit),
            hurried: false,
            patience: plan.grace_after_failure(),
        })
    }

    fn run(mut self, requester: Option<&Requester>) -> io::Result<u8> {
        let started = self.start().and_then(|()| if requester.is_some() { self.await_agents() } else { Ok(()) });
        match (started, requester) {
            (Ok(()), _) => _ = requester.inspect(|requester| requester.say_started()),
            (Err(failure), Some(requester)) => self.verdict.end(Failure::new(requester.refuse(failure), "")),
            (Err(failure), None) => self.verdict.end(failure),
        }
        while !self.verdict.ended() && self.ranks_run() {
            self.step(None)?;
        }
        self.close(requester.is_some())?;
        requester.zip(self.verdict.ending()).inspect(|(requester, ending)| requester.report(*ending));
        Ok(self.verdict.code())
    }

    fn start(&mut self) -> Result<()> {
        if let Some(local) = &mut self.local {
            local.start(self.plan, &mut self.output, || {})?;
        } else if let Some(agents) = &mut self.agents {
            self.verdict.spread_over(&self.plan.hosts, &self.plan.layout);
            agents.start(&mut self.output)?;
        }
        leave_process_group();
        self.exchange();
        Ok(())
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

    fn ranks_run(&self) -> bool {
        self.local.as_ref().is_some_and(LocalRanks::any_runs) || self.agents.as_ref().is_some_and(Agents::run_ranks)
    }

    /// One turn of the event loop.
    fn step(&mut self, latest: Option<Instant>) -> io::Result<()> {
        let deadlines = [
            latest,
            self.agents.as_ref().map(Agents::deadline),
            self.output.deadline(),
            self.diagnosis.deadline(),
            self.limit.as_ref().map(|limit| limit.0),
        ];
        let interests = [
            watch::readable(&self.lifeline),
            self.local.as_ref().and_then(LocalRanks::interest),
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
            self.local.iter_mut().for_each(|local| local.read_ready(&mut self.output));
        }
        for (pid, exit) in exits.then(|| self.child_exits.take()).into_iter().flatten() {
            self.local.iter_mut().for_each(|local| local.child_exited(pid, exit));
            self.agents.iter_mut().for_each(|agents| agents.command_exited(pid));
        }
        if output {
            self.output.read_ready();
        }
        self.exchange();
        self.diagnose(callers);
        self.send_replies();
        self.act_on_deadlines();
        self.flush();
        Ok(())
    }

    fn exchange(&mut self) {
        let news =
            self.local.as_mut().map(LocalRanks::take_news).or_else(|| self.agents.as_mut().map(Agents::exchange));
        for news in news.into_iter().flatten() {
            self.take_in(news);
            for (rank, event) in self.pmi.take_events() {
                self.record(rank, event);
            }
            self.pmi.waiting_in_barrier().into_iter().for_each(|rank| self.verdict.check_barrier(rank));
            self.announce_losses();
        }
        if self.unstarted == 0 && self.pmi.holds_all_it_should() {
            self.processes.complete();
        }
    }

    fn take_in(&mut self, news: News) {
        match news {
            News::RunsAs(rank, pid) => self.unstarted -= usize::from(self.processes.set(rank, pid)),
            News::Request(rank, bytes) => self.pmi.take_in(rank, &bytes),
            News::Exited(rank, exit) => {
                self.pmi.forget(rank);
                self.record(rank, Event::Exited(exit));
            }
            News::Spawned(rank, job) => {
                self.pmi.slots.confirm(rank, job);
                self.verdict.spawned_job_started();
            }
            News::SpawnedJobEnded(job, ending, code) => {
                self.pmi.slots.release(job);
                self.verdict.spawned_job_ended(ending, code);
            }
            News::Lost(ranks, cause) => {
                self.verdict.give_up(&ranks, cause);
                let killed = Event::Exited(Exit::Signal(libc::SIGKILL));
                if !self.verdict.ended() {
                    ranks.into_iter().for_each(|rank| self.diagnosis.observe(rank, &killed));
                }
            }
            News::Failed(failure) => self.verdict.end(failure),
        }
    }

    fn send_replies(&mut self) {
        for (rank, line) in std::mem::take(&mut self.pmi.replies) {
            self.agents.iter_mut().for_each(|agents| agents.tell(rank, line.clone()));
            if self.local.as_mut().is_some_and(|local| !local.tell(rank, line)) {
                self.record(rank, Event::BrokeProtocol("does not read the replies to its PMI requests".into()));
            }
        }
        for (reporter, rank) in std::mem::take(&mut self.pmi.unreachable) {
            self.agents.iter_mut().for_each(|agents| agents.note_unreachable(reporter, rank));
        }
    }

    fn take_notice(&mut self) {
        match self.lifeline.receive() {
            Notice::GuardDied => {
                (self.hurried, self.patience) = (true, Duration::ZERO);
                self.verdict.end(Failure::new(signals::exit_code(libc::SIGKILL), ""));
            }
            Notice::DebuggerIsReady => self.pmi.release_ranks(),
            Notice::Signal { signal, from_terminal } => {
                self.local.iter_mut().for_each(|local| local.signal(signal, from_terminal));
                self.agents.iter_mut().for_each(|agents| agents.signal(signal));
                if signals::ENDING.contains(&signal) && !std::mem::replace(&mut self.hurried, true) {
                    self.start_grace(signal.as_raw());
                }
            }
        }
    }

    fn start_grace(&mut self, signal: i32) {
        let (name, grace, code) =
            (signals::describe(signal), self.plan.grace_after_signal(), signals::exit_code(signal));
        if !self.ranks_run() {
            return self.verdict.end(Failure::new(code, format!("the job was ended by {name}")));
        }
        let message = format!("killed the ranks that still ran {} s after {name}; see --grace", grace.as_secs_f64());
        self.limit = Some((Instant::now() + grace, Failure::new(code, message)));
        self.verdict.interrupt(signal);
    }

    fn record(&mut self, rank: usize, event: Event) {
        if !self.verdict.ended() {
            self.diagnosis.observe(rank, &event);
        }
        match event {
            _ if !self.plan.reports_exits => {}
            Event::Exited(Exit::Code(code)) => self.output.say(&format!("rank {rank} exited with code {code}")),
            Event::Exited(Exit::Signal(number)) => self.output.say(&format!("rank {rank} ended by signal {number}")),
            _ => {}
        }
        self.verdict.record(rank, event);
    }

    fn diagnose(&mut self, has_callers: bool) {
        for (rank, probe) in self.diagnosis.act(has_callers, self.plan, self.processes) {
            self.pmi.reply(rank, &probe.to_string());
        }
        self.diagnosis.deadlock().into_iter().for_each(|failure| self.verdict.end(failure));
    }

    fn announce_losses(&mut self) {
        for (rank, message) in self.verdict.take_losses() {
            self.local.iter_mut().for_each(|local| local.announce_death(rank));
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
            // Ranks that were sent a signal have had their time.
            if std::mem::replace(&mut self.hurried, true) {
                self.patience = Duration::ZERO;
            }
            self.verdict.end(failure);
        }
    }

    fn flush(&mut self) {
        self.output.fault.take().into_iter().for_each(|failure| self.verdict.end(failure));
        match self.output.sink.flush() {
            Ok(()) => {}
            // As in any pipeline, a reader that has seen enough needs no message.
            Err(Errno::PIPE) => self.verdict.end(Failure::new(signals::exit_code(libc::SIGPIPE), "")),
            Err(error) => self.verdict.end(Failure::new(1, format!("cannot write to standard output: {error}"))),
        }
    }
}

/// The ranks stay in mpiexec's process group, where they can read the terminal and obey its job control. The
/// supervisor leaves, so as to outlive a SIGKILL to that group; it may still write to the terminal.
fn leave_process_group() {
    SignalSet::of([Signal::TTOU]).block();
    let _ = rustix::process::setpgid(None, None);
}
