//! The ranks on this host, and the launchers of the jobs that they spawn, from their start to the end of all that they
//! left behind. The supervisor of a job on one host has them, and else each agent.

use std::collections::BTreeMap;
use std::io;
use std::os::fd::AsFd;
use std::time::{Duration, Instant};

use rustix::process::{Pid, RawPid, Signal, kill_process};

use super::diagnosis::name_ranks;
use super::launchers::Launchers;
use super::news::News;
use super::output::Output;
use super::plan::Plan;
use super::reaper::{self, Exit};
use super::sink::Channel;
use super::sockets::Sockets;
use super::spawn::{Image, Rank, Spawner};
use super::watch::Interest;
use super::{input, processes, signals};
use crate::failure::{Context, Result};

/// After a failure, how long a process that a rank left behind, such as a `tee`, may go on writing.
const LINGER: Duration = Duration::from_millis(500);
/// After a normal end, such a process is awaited for this long without a word.
const SILENT_WAIT: Duration = Duration::from_secs(3);
const MOST_NAMED: usize = 8;

pub struct LocalRanks {
    /// The ranks and launchers that have not exited, by process id.
    running: BTreeMap<RawPid, usize>,
    launchers: Launchers,
    sockets: Sockets,
    /// Of standard input, while it runs.
    copier: Option<Pid>,
    job_size: usize,
    grace: Duration,
    /// The end of the grace after a signal that asks for the job's end.
    interrupted_until: Option<Instant>,
    /// After a failure, when the survivors are killed.
    terminated_until: Option<Instant>,
    /// Since when only processes that the ranks left behind are awaited.
    lingering_since: Option<Instant>,
    has_told_of_waiting: bool,
}

impl LocalRanks {
    pub fn new(plan: &Plan) -> io::Result<Self> {
        Ok(Self {
            running: BTreeMap::new(),
            launchers: Launchers::default(),
            sockets: Sockets::new(plan)?,
            copier: None,
            job_size: plan.size,
            grace: plan.grace_after_signal(),
            interrupted_until: None,
            terminated_until: None,
            lingering_since: None,
            has_told_of_waiting: false,
        })
    }

    pub fn start(&mut self, plan: &Plan, output: &mut Output, mut after_each: impl FnMut()) -> Result<()> {
        let segment = self.sockets.segments.of_program(0).context("cannot make the job's shared memory")?;
        let spawner = Spawner::new(plan, segment)?;
        let mut copies = Vec::new();
        if let readers @ 2.. = plan.local_readers() {
            let (pipes, copier) = input::copies(readers).context("cannot pass on standard input")?;
            (copies, self.copier) = (pipes, Some(copier));
        }
        for (appnum, program) in plan.programs.iter().enumerate() {
            let image = Image::new(appnum, program)?;
            for &rank in plan.local_ranks.iter().filter(|rank| program.ranks.contains(rank)) {
                let copy = plan.reads_stdin(rank).then(|| copies.pop());
                let stdin = copy.as_ref().map(|copy| copy.as_ref().map_or(rustix::stdio::stdin(), AsFd::as_fd));
                self.attach(rank, spawner.spawn(&image, rank, stdin)?, output).context("cannot watch a rank")?;
                after_each();
            }
        }
        Ok(())
    }

    fn attach(&mut self, rank: usize, started: Rank, output: &mut Output) -> io::Result<()> {
        self.running.insert(started.pid.as_raw_pid(), rank);
        self.sockets.add(rank, started.pid, started.pmi)?;
        let [out_file, error_file] = started.files;
        output.add_with_file(rank, Channel::Stdout, started.stdout, out_file)?;
        output.add_with_file(rank, Channel::Stderr, started.stderr, error_file)
    }

    pub fn any_runs(&self) -> bool {
        !self.running.is_empty()
    }

    pub fn interest(&self) -> Interest<'_> {
        self.sockets.interest()
    }

    /// Call when `interest` is ready.
    pub fn read_ready(&mut self, output: &mut Output) {
        self.sockets.read_ready();
        for (rank, socket) in std::mem::take(&mut self.sockets.passed) {
            if let Some((pid, number)) = self.launchers.start(socket, self.job_size, output) {
                self.running.insert(pid.as_raw_pid(), number);
                self.sockets.news.push(News::Spawned(rank, (0, number)));
            }
        }
    }

    pub fn child_exited(&mut self, pid: Pid, exit: Exit) {
        self.copier.take_if(|copier| *copier == pid);
        let Some(number) = self.running.remove(&pid.as_raw_pid()) else { return };
        let news = if self.launchers.has(number) {
            let ended = |(ending, code)| News::SpawnedJobEnded((0, number), ending, code);
            self.launchers.exited(number, exit).map_or_else(News::Failed, ended)
        } else {
            self.sockets.finish(number);
            News::Exited(number, exit)
        };
        self.sockets.news.push(news);
    }

    pub fn take_news(&mut self) -> Vec<News> {
        std::mem::take(&mut self.sockets.news)
    }

    /// Writes to a rank's PMI socket, or with `None` closes it. False if the rank reads no replies.
    pub fn tell(&mut self, rank: usize, line: Option<String>) -> bool {
        match line {
            Some(line) => return self.sockets.write(rank, line.as_bytes()),
            None => self.sockets.hang_up(rank),
        }
        true
    }

    /// The job goes on without this rank, which may only be out of reach.
    pub fn announce_death(&mut self, rank: usize) {
        send(self.pids(|number| number == rank), Signal::KILL);
        self.sockets.wrapped().filter(|&(its, _)| its == rank).for_each(|(_, program)| program.signal(Signal::KILL));
        self.sockets.segments.announce_death(rank);
    }

    fn pids(&self, is_meant: impl Fn(usize) -> bool) -> impl Iterator<Item = Pid> {
        self.running.iter().filter(move |&(_, &number)| is_meant(number)).filter_map(|(&pid, _)| Pid::from_raw(pid))
    }

    fn living_wrapped(&self) -> impl Iterator<Item = Pid> {
        self.sockets.wrapped().filter_map(|(_, program)| program.lives().then_some(program.pid))
    }

    /// Passes a signal on. The terminal reaches the ranks by itself, but launchers are not in its process group.
    pub fn signal(&mut self, signal: Signal, from_terminal: bool) {
        if signals::ENDING.contains(&signal) {
            self.interrupted_until.get_or_insert(Instant::now() + self.grace);
        }
        send(self.pids(|number| self.launchers.has(number)), signal);
        let ranks = self.pids(|number| !self.launchers.has(number));
        match signal {
            _ if from_terminal => {}
            Signal::TSTP | Signal::CONT => {
                // SIGTSTP does nothing without a shell's job control, as in a batch job.
                let signal = if signal == Signal::TSTP { Signal::STOP } else { signal };
                send(processes::families(ranks.chain(self.living_wrapped()).collect()), signal);
            }
            _ => send(ranks, signal),
        }
    }

    /// Asks the survivors of a failure to end. Their filters hear nothing, and so get all that they write.
    pub fn terminate(&mut self, patience: Duration) {
        if self.terminated_until.is_none() && !patience.is_zero() {
            let survivors: Vec<_> = self.pids(|_| true).chain(self.living_wrapped()).collect();
            [Signal::TERM, Signal::CONT].into_iter().for_each(|signal| send(survivors.iter().copied(), signal));
            self.lingering_since = None;
        }
        let until = Instant::now() + patience;
        self.terminated_until = Some(self.terminated_until.map_or(until, |earlier| earlier.min(until)));
    }

    /// When `is_over` has to be asked again.
    pub fn deadline(&self) -> Option<Instant> {
        let lingering = self.lingering_since.into_iter().flat_map(|since| [since + LINGER, since + SILENT_WAIT]);
        let waits = lingering.chain(self.interrupted_until).filter(|&at| at > Instant::now());
        waits.chain(self.terminated_until).min()
    }

    /// Whether nothing is left to wait for. After a normal end, that takes all who hold a rank's output.
    pub fn is_over(&mut self, output: &mut Output) -> bool {
        let (now, has_failed) = (Instant::now(), self.terminated_until.is_some());
        if self.terminated_until.is_some_and(|until| until <= now) {
            return true;
        }
        if self.any_runs() || has_failed && self.living_wrapped().next().is_some() {
            return false;
        }
        if output.all_closed() || !reaper::has_children() || self.interrupted_until.is_some_and(|until| until <= now) {
            return true;
        }
        let waited = now - *self.lingering_since.get_or_insert(now);
        if waited >= SILENT_WAIT && output.sink.is_empty() && !std::mem::replace(&mut self.has_told_of_waiting, true) {
            let left = processes::children().take(MOST_NAMED).map(|(pid, name)| format!("{name} (process {pid})"));
            let (ranks, left) = (name_ranks(&output.open_ranks()), left.collect::<Vec<_>>().join(", "));
            output.say(&format!("waiting for a process that still holds the output of {ranks}; left running: {left}"));
        }
        has_failed && waited >= LINGER
    }

    /// After a normal end, what the ranks have detached is left alone.
    pub fn kill_rest(&mut self) {
        reaper::kill_children(self.copier.take());
        if self.terminated_until.take().or(self.interrupted_until.take()).is_some() {
            send(self.living_wrapped(), Signal::KILL);
            reaper::kill_children(std::mem::take(&mut self.running).into_keys().filter_map(Pid::from_raw));
            reaper::kill_descendants();
        }
    }
}

fn send(pids: impl IntoIterator<Item = Pid>, signal: Signal) {
    pids.into_iter().for_each(|pid| _ = kill_process(pid, signal));
}
