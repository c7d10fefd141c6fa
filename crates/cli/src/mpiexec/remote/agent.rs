//! The process that runs one host's part of a job. It leaves nothing behind when its link to mpiexec fails.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::time::{Duration, Instant};

use ferry_os::obituary::Obituary;
use ferry_pmi::wire::LINE_MAX;
use ferry_record::Reader;
use rustix::io::Errno;
use rustix::process::{Pid, RawPid, Signal};
use rustix::stdio;

use super::frame::{Frame, Kind};
use super::link::{Link, Pulse};
use super::order;
use crate::failure::{Context, Failure, Result};
use crate::mpiexec::guard::{self, Lifeline, Notice};
use crate::mpiexec::output::Output;
use crate::mpiexec::plan::Plan;
use crate::mpiexec::pmi_server;
use crate::mpiexec::reaper::{self, Exit};
use crate::mpiexec::signals::SignalSet;
use crate::mpiexec::sink::Channel;
use crate::mpiexec::spawn::{Image, Rank, Spawner};
use crate::mpiexec::spawned::Launchers;
use crate::mpiexec::supervisor::LINGER;
use crate::mpiexec::watch::{self, Sources};

/// The agent's name among Ferry's commands.
pub const COMMAND: &str = "host-agent";

/// How long it waits to be told what to run.
const ORDER_TIME: Duration = Duration::from_secs(60);
/// The quickest one counts.
const CLOCK_COMPARISONS: usize = 16;
/// Of the socket of a rank that has exited.
const LAST_READS: usize = 256;

struct Agent {
    link: Link,
    link_changes: Sources,
    pulse: Pulse,
    lifeline: Lifeline,
    child_exits: OwnedFd,
    /// The ranks and launchers that have not exited, by process id.
    running: BTreeMap<RawPid, usize>,
    launchers: Launchers,
    job_size: usize,
    sockets: BTreeMap<usize, UnixStream>,
    requests: Sources,
    output: Output,
    obituary: Option<Obituary>,
    /// Those that have yet to be obeyed.
    frames: Vec<Frame>,
    told_time: Option<u64>,
    must_end: bool,
}

pub fn run(_: &[OsString]) -> Result<u8> {
    guard::run(|lifeline| {
        reaper::adopt_orphans();
        let outcome = Agent::new(lifeline).and_then(|mut agent| agent.live());
        reaper::kill_descendants();
        outcome.context("the agent failed").map(|()| 0)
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
            child_exits: SignalSet::of([Signal::CHILD]).descriptor()?,
            running: BTreeMap::new(),
            launchers: Launchers::default(),
            job_size: 0,
            sockets: BTreeMap::new(),
            requests: Sources::new()?,
            output: Output::new(None)?,
            obituary: None,
            frames: Vec::new(),
            told_time: None,
            must_end: false,
        })
    }

    fn live(&mut self) -> io::Result<()> {
        while self.frames.is_empty() && self.is_linked() {
            self.step(None)?;
        }
        let plan = self.is_linked().then(|| self.carry_out_order().map_err(|failure| self.fail(failure)));
        self.serve_while(None, |agent| !agent.must_end && !agent.running.is_empty())?;
        let end = Instant::now() + LINGER;
        self.serve_while(Some(end), |agent| !agent.must_end && !agent.output.all_closed() && Instant::now() < end)?;
        reaper::kill_children(std::mem::take(&mut self.running).into_keys().filter_map(Pid::from_raw));
        reaper::kill_descendants();
        self.serve_while(None, |agent| {
            agent.output.drain();
            !agent.output.all_closed() || !agent.output.sink.is_empty()
        })?;
        if let Some(Ok(Plan { record: Some(record), local_ranks, .. })) = plan {
            self.send_record(&record, &local_ranks)?;
        }
        // That ends the tunnels. mpiexec closes the link once it has all they held.
        let null = File::options().write(true).open("/dev/null")?;
        stdio::dup2_stdout(&null).and(stdio::dup2_stderr(&null))?;
        self.serve_while(None, |_| true)
    }

    fn carry_out_order(&mut self) -> Result<Plan> {
        let Frame { number, bytes, .. } = self.frames.remove(0);
        let plan = order::accept(&bytes, number)?;
        // What did start is recorded all the same.
        match self.start_ranks(&plan) {
            Ok(()) => self.link.send(Kind::Started, 0, &[]),
            Err(failure) => self.fail(failure),
        }
        Ok(plan)
    }

    fn fail(&mut self, Failure { code, message }: Failure) {
        self.link.send(Kind::Failure, code.into(), message.as_bytes());
        self.must_end = true;
    }

    fn send_record(&mut self, record: &Reader, ranks: &[usize]) -> io::Result<()> {
        let comparisons = (0..CLOCK_COMPARISONS).map(|_| self.compare_clocks()).collect::<io::Result<Vec<_>>>()?;
        let Some((_, clock_shift)) = comparisons.into_iter().flatten().min() else { return Ok(()) };
        for &rank in ranks {
            for piece in record.export(rank, clock_shift)? {
                self.link.send(Kind::Record, rank, &piece?);
                self.keep_link();
                self.serve_while(None, |agent| agent.link.is_congested())?;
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
        self.link.send(Kind::Clock, 0, &[]);
        self.serve_while(None, |agent| agent.told_time.is_none())?;
        let delay = ferry_record::now() - asked;
        Ok(self.told_time.take().map(|time| (delay, time.wrapping_sub(asked + delay / 2))))
    }

    fn is_linked(&self) -> bool {
        self.link.fault.is_none()
    }

    fn serve_while(&mut self, latest: Option<Instant>, goes_on: impl Fn(&mut Self) -> bool) -> io::Result<()> {
        loop {
            std::mem::take(&mut self.frames).into_iter().for_each(|frame| self.obey(frame));
            if !self.is_linked() || !goes_on(self) {
                return Ok(());
            }
            self.step(latest)?;
        }
    }

    fn start_ranks(&mut self, plan: &Plan) -> Result<()> {
        self.output = Output::new(plan.label()).context("cannot set up")?;
        self.job_size = plan.size;
        // mpiexec's variables are in force from here on.
        self.pulse = Pulse::new(ferry_settings::HOST_TIMEOUT.get());
        let spawner = Spawner::new(plan)?;
        self.obituary = spawner.open_obituary()?;
        for (appnum, program) in plan.programs.iter().enumerate() {
            let image = Image::new(appnum, program)?;
            for &rank in plan.local_ranks.iter().filter(|rank| program.ranks.contains(rank)) {
                self.attach(rank, spawner.spawn(&image, rank)?).context("cannot watch a rank")?;
                // Starting many ranks takes a while, and must not look like silence.
                self.keep_link();
            }
        }
        Ok(())
    }

    fn attach(&mut self, rank: usize, started: Rank) -> io::Result<()> {
        self.running.insert(started.pid.as_raw_pid(), rank);
        self.requests.add(&started.pmi, rank)?;
        self.sockets.insert(rank, started.pmi);
        self.output.add(rank, Channel::Stdout, started.stdout)?;
        self.output.add(rank, Channel::Stderr, started.stderr)
    }

    /// One turn of the event loop.
    fn step(&mut self, latest: Option<Instant>) -> io::Result<()> {
        self.keep_link();
        let now = (!self.frames.is_empty() || !self.is_linked()).then(Instant::now);
        let interests = [
            watch::readable(&self.lifeline),
            watch::readable(&self.requests).filter(|_| !self.link.is_congested()),
            watch::readable(&self.child_exits),
            self.output.interest(),
            self.output.sink.interest(),
            watch::readable(&self.link_changes),
        ];
        let deadline = [now, latest, self.output.deadline(), Some(self.pulse.next)].into_iter().flatten().min();
        let [notice, requests, exits, output, ..] = watch::wait(interests, deadline)?;
        match notice.then(|| self.lifeline.receive()) {
            Some(Notice::Signal { signal, .. }) => self.kill(signal, |_| true),
            Some(Notice::GuardDied) => self.link.fault = Some(String::new()),
            None => {}
        }
        if requests {
            self.requests.ready().into_iter().for_each(|rank| _ = self.relay(rank));
        }
        if exits {
            self.collect_exits();
        }
        if output {
            self.output.read_ready();
        }
        self.output.expire(Instant::now());
        Ok(self.output.sink.flush()?)
    }

    fn keep_link(&mut self) {
        if self.pulse.is_due() {
            self.link.beat(&self.pulse);
        }
        self.link_changes.ready();
        self.frames.extend(self.link.pump());
    }

    fn obey(&mut self, Frame { kind, number, bytes }: Frame) {
        match kind {
            Kind::Pmi => {
                let written = self.sockets.get(&number).map(|socket| rustix::io::write(socket, &bytes));
                // A rank that has exited may still have requests to read; one that reads no replies is cut off.
                if written
                    .is_some_and(|written| written.map_or_else(|error| error == Errno::AGAIN, |len| len < bytes.len()))
                {
                    self.hang_up(number);
                }
            }
            Kind::HangUp => self.hang_up(number),
            Kind::Signal => {
                Signal::from_named_raw(number as i32).into_iter().for_each(|signal| self.kill(signal, |_| true))
            }
            Kind::Death => {
                self.kill(Signal::KILL, |rank| rank == number);
                self.obituary.inspect(|obituary| obituary.publish(number));
            }
            Kind::Clock => self.told_time = bytes.first_chunk().copied().map(u64::from_le_bytes),
            Kind::End => self.must_end = true,
            _ => {}
        }
    }

    fn kill(&self, signal: Signal, is_meant: impl Fn(usize) -> bool) {
        let meant = self.running.iter().filter(|&(_, &rank)| is_meant(rank)).filter_map(|(&pid, _)| Pid::from_raw(pid));
        meant.for_each(|pid| _ = rustix::process::kill_process(pid, signal));
    }

    /// Reads once, and tells whether there may be more.
    fn relay(&mut self, rank: usize) -> bool {
        let Some(socket) = self.sockets.get(&rank) else { return false };
        let (mut buffer, mut launcher_sockets) = ([0; LINE_MAX], Vec::new());
        match pmi_server::receive(socket, &mut buffer, &mut launcher_sockets) {
            Err(Errno::AGAIN) => return false,
            Ok(0) | Err(_) => self.hang_up(rank),
            Ok(count) => self.link.send(Kind::Pmi, rank, &buffer[..count]),
        }
        for socket in launcher_sockets {
            if let Some((pid, number)) = self.launchers.start(socket, self.job_size, &mut self.output) {
                self.running.insert(pid.as_raw_pid(), number);
                self.link.send(Kind::Spawned, number, &[]);
            }
        }
        true
    }

    fn hang_up(&mut self, rank: usize) {
        self.sockets.remove(&rank).inspect(|socket| self.requests.remove(socket));
    }

    fn collect_exits(&mut self) {
        // Clear the signal first, so that a later exit raises it again.
        let _ = rustix::io::read(&self.child_exits, &mut [0; size_of::<libc::signalfd_siginfo>()]);
        while let Some((pid, exit)) = reaper::next_exited() {
            let Some(rank) = self.running.remove(&pid.as_raw_pid()) else { continue };
            if self.launchers.has(rank) {
                match self.launchers.exited(rank, exit) {
                    Ok(code) => self.link.send(Kind::Exited, rank, &[code]),
                    Err(failure) => self.fail(failure),
                }
                continue;
            }
            // A process that the rank left behind could write for ever.
            (0..LAST_READS).all(|_| self.relay(rank));
            self.hang_up(rank);
            match exit {
                Exit::Code(code) => self.link.send(Kind::Exited, rank, &[code]),
                Exit::Signal(signal) => self.link.send(Kind::Killed, rank, &[signal as u8]),
            }
        }
    }
}
