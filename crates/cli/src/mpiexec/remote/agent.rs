//! The process that runs one host's part of a job. It kills its ranks when its link to mpiexec fails.

use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::os::fd::AsFd;
use std::time::{Duration, Instant};

use ferry_record::Reader;
use rustix::process::Signal;
use rustix::stdio;

use super::frame::Frame;
use super::link::{Link, Pulse};
use super::order::Order;
use crate::failure::{Context, Failure, Result};
use crate::mpiexec::guard::{self, Lifeline, Notice};
use crate::mpiexec::local::LocalRanks;
use crate::mpiexec::news::News;
use crate::mpiexec::output::Output;
use crate::mpiexec::plan::Plan;
use crate::mpiexec::reaper::{self, ChildExits};
use crate::mpiexec::watch::{self, Sources};

/// The agent's name among Ferry's commands.
pub const COMMAND: &str = "host-agent";

/// How long it waits to be told what to run.
const ORDER_TIME: Duration = Duration::from_secs(60);
/// The quickest one counts.
const CLOCK_COMPARISONS: usize = 16;

struct Agent {
    link: Link,
    link_changes: Sources,
    pulse: Pulse,
    lifeline: Lifeline,
    child_exits: ChildExits,
    /// From the order until all is over.
    ranks: Option<LocalRanks>,
    output: Output,
    /// Those that have yet to be obeyed.
    frames: Vec<Frame>,
    told_time: Option<u64>,
}

pub fn run(_: &[OsString]) -> Result<u8> {
    guard::run(None, |lifeline| {
        reaper::adopt_orphans();
        let outcome = Agent::new(lifeline).and_then(|mut agent| agent.live());
        outcome.inspect_err(|_| reaper::kill_descendants()).context("the agent failed").map(|()| 0)
    })
}

/// Standard input and output become the link, and tunnels take the place of all three streams.
fn take_over_streams() -> io::Result<Link> {
    let mut link = Link::new(io::stdin().as_fd().try_clone_to_owned()?, io::stdout().as_fd().try_clone_to_owned()?);
    link.widen_input();
    let (stdin, stdout, stderr) = (io::pipe()?, io::pipe()?, io::pipe()?);
    stdio::dup2_stdin(stdin.0).and(stdio::dup2_stdout(stdout.1)).and(stdio::dup2_stderr(stderr.1))?;
    link.deliver_to(0, stdin.1.into());
    link.send_from(1, stdout.0.into());
    link.send_from(2, stderr.0.into());
    Ok(link)
}

impl Agent {
    fn new(lifeline: Lifeline) -> io::Result<Self> {
        let (link, link_changes) = (take_over_streams()?, Sources::new()?);
        link.enrol(&link_changes, 0)?;
        Ok(Self {
            link,
            link_changes,
            pulse: Pulse::new(ORDER_TIME),
            lifeline,
            child_exits: ChildExits::new()?,
            ranks: None,
            output: Output::new(None)?,
            frames: Vec::new(),
            told_time: None,
        })
    }

    fn live(&mut self) -> io::Result<()> {
        while self.frames.is_empty() && self.is_linked() {
            self.step()?;
        }
        let plan = match self.is_linked().then(|| self.frames.remove(0)) {
            Some(Frame::Order(order)) => self.carry_out(*order).map_err(|failure| self.fail(failure)).ok(),
            _ => None,
        };
        self.serve_while(|agent| agent.ranks.as_mut().is_some_and(|ranks| !ranks.is_over(&mut agent.output)))?;
        if let Some(mut ranks) = self.ranks.take() {
            if !self.is_linked() {
                ranks.terminate(Duration::ZERO);
            }
            ranks.kill_rest();
        }
        self.serve_while(|agent| {
            agent.output.drain();
            !agent.output.all_closed() || !agent.output.sink.is_empty()
        })?;
        if let Some(Plan { record: Some(record), local_ranks, .. }) = plan {
            self.send_record(&record, &local_ranks)?;
        }
        // That ends the tunnels. mpiexec closes the link once it has all they held.
        let null = File::options().write(true).open("/dev/null")?;
        stdio::dup2_stdout(&null).and(stdio::dup2_stderr(&null))?;
        self.serve_while(|_| true)
    }

    fn carry_out(&mut self, order: Order) -> Result<Plan> {
        let plan = order.accept()?;
        // What did start is recorded all the same.
        match self.start_ranks(&plan) {
            Ok(()) => self.link.send(Frame::Started),
            Err(failure) => self.fail(failure),
        }
        Ok(plan)
    }

    /// mpiexec answers with `End`.
    fn fail(&mut self, failure: Failure) {
        self.link.send(Frame::News(News::Failed(failure)));
    }

    fn send_record(&mut self, record: &Reader, ranks: &[usize]) -> io::Result<()> {
        let comparisons = (0..CLOCK_COMPARISONS).map(|_| self.compare_clocks()).collect::<io::Result<Vec<_>>>()?;
        let Some((_, clock_shift)) = comparisons.into_iter().flatten().min() else { return Ok(()) };
        for &rank in ranks {
            for piece in record.export(rank, clock_shift)? {
                self.link.send(Frame::Record(rank, piece?));
                self.keep_link();
                self.serve_while(|agent| agent.link.is_congested())?;
                if !self.is_linked() {
                    return Ok(());
                }
            }
        }
        Ok(())
    }

    /// Gives how long it took to ask, and how far mpiexec's clock is ahead, which is right to within half of that.
    fn compare_clocks(&mut self) -> io::Result<Option<(u64, u64)>> {
        let asked = ferry_record::now();
        self.link.send(Frame::AskTime);
        self.serve_while(|agent| agent.told_time.is_none())?;
        let delay = ferry_record::now() - asked;
        Ok(self.told_time.take().map(|time| (delay, time.wrapping_sub(asked + delay / 2))))
    }

    fn is_linked(&self) -> bool {
        self.link.fault.is_none()
    }

    fn serve_while(&mut self, goes_on: impl Fn(&mut Self) -> bool) -> io::Result<()> {
        loop {
            std::mem::take(&mut self.frames).into_iter().for_each(|frame| self.obey(frame));
            if !self.is_linked() || !goes_on(self) {
                return Ok(());
            }
            self.step()?;
        }
    }

    fn start_ranks(&mut self, plan: &Plan) -> Result<()> {
        self.output = Output::new(plan.label()).context("cannot set up")?;
        // mpiexec's variables are in force from here on.
        self.pulse = Pulse::new(ferry_settings::HOST_TIMEOUT.get());
        let ranks = self.ranks.insert(LocalRanks::new(plan).context("cannot set up")?);
        // Starting many ranks takes a while, and must not look like silence.
        let started = ranks.start(plan, &mut self.output, || self.frames.extend(self.link.keep(&mut self.pulse)));
        self.pass_on_news();
        started
    }

    /// One turn of the event loop.
    fn step(&mut self) -> io::Result<()> {
        self.keep_link();
        let now = (!self.frames.is_empty() || !self.is_linked()).then(Instant::now);
        let interests = [
            watch::readable(&self.lifeline),
            self.ranks.as_ref().and_then(LocalRanks::interest).filter(|_| !self.link.is_congested()),
            watch::readable(&self.child_exits),
            self.output.interest(),
            self.output.sink.interest(),
            watch::readable(&self.link_changes),
        ];
        let deadlines =
            [now, self.ranks.as_ref().and_then(LocalRanks::deadline), self.output.deadline(), Some(self.pulse.next)];
        let [notice, requests, exits, output, ..] = watch::wait(interests, deadlines.into_iter().flatten().min())?;
        match notice.then(|| self.lifeline.receive()) {
            Some(Notice::Signal { signal, .. }) => self.ranks.iter_mut().for_each(|ranks| ranks.signal(signal, false)),
            Some(Notice::GuardDied) => self.link.fault = Some(String::new()),
            Some(Notice::DebuggerIsReady) | None => {}
        }
        if requests {
            self.ranks.iter_mut().for_each(|ranks| ranks.read_ready(&mut self.output));
        }
        for (pid, exit) in exits.then(|| self.child_exits.take()).into_iter().flatten() {
            self.ranks.iter_mut().for_each(|ranks| ranks.child_exited(pid, exit));
        }
        self.pass_on_news();
        if output {
            self.output.read_ready();
        }
        self.output.expire(Instant::now());
        self.output.fault.take().into_iter().for_each(|failure| self.fail(failure));
        Ok(self.output.sink.flush()?)
    }

    fn keep_link(&mut self) {
        self.link_changes.ready();
        self.frames.extend(self.link.keep(&mut self.pulse));
    }

    fn obey(&mut self, frame: Frame) {
        match (frame, &mut self.ranks) {
            (Frame::Reply(rank, line), Some(ranks)) => _ = ranks.tell(rank, line),
            (Frame::Signal(number), Some(ranks)) => {
                Signal::from_named_raw(number).into_iter().for_each(|signal| ranks.signal(signal, false))
            }
            (Frame::Death(rank), Some(ranks)) => ranks.announce_death(rank),
            (Frame::End(patience), Some(ranks)) => ranks.terminate(patience),
            (Frame::Time(time), _) => self.told_time = Some(time),
            _ => {}
        }
    }

    fn pass_on_news(&mut self) {
        for news in self.ranks.iter_mut().flat_map(LocalRanks::take_news) {
            self.link.send(Frame::News(news));
        }
    }
}
