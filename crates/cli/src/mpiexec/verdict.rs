//! Whether the job goes on, and its exit code, judged from what happens to its ranks. No I/O.

use std::collections::{BTreeMap, BTreeSet};

use ferry_pmi::Layout;

use super::news::{Ending, Event};
use super::reaper::Exit;
use super::signals;
use crate::failure::Failure;

#[derive(Clone, Copy, PartialEq)]
enum Stage {
    Started,
    Initialized,
    Finalized,
}

pub struct Verdict {
    hosts: Vec<String>,
    layout: Layout,
    stages: Vec<Stage>,
    /// How many MPI programs each rank has begun, and the most of those.
    programs: Vec<usize>,
    most_programs: usize,
    /// The first rank that exited after the fewest, with its code. That is a fault only if another rank begins more.
    absentee: Option<(usize, u8)>,
    /// By the count of programs.
    first_finalized: BTreeMap<usize, usize>,
    untied: BTreeSet<usize>,
    tolerant: bool,
    is_extinct: bool,
    /// The signal that asked mpiexec to end. Ranks are then expected to exit, in any way, and in their own time.
    interruption: Option<i32>,
    /// How many more ranks may die before the job ends.
    expendable: usize,
    /// The ranks that the job has gone on without, with what to say of each.
    losses: Vec<(usize, String)>,
    code: u8,
    message: String,
    ended: bool,
}

impl Verdict {
    pub fn new(size: usize, host: &str, tolerant: bool) -> Self {
        Self {
            hosts: vec![host.into()],
            layout: Layout::one_host(size),
            stages: vec![Stage::Started; size],
            programs: vec![0; size],
            most_programs: 0,
            absentee: None,
            first_finalized: BTreeMap::new(),
            untied: BTreeSet::new(),
            tolerant,
            is_extinct: false,
            interruption: None,
            expendable: if tolerant { size - 1 } else { 0 },
            losses: Vec::new(),
            code: 0,
            message: String::new(),
            ended: false,
        }
    }

    pub fn spread_over(&mut self, hosts: &[String], layout: &Layout) {
        (self.hosts, self.layout) = (hosts.into(), layout.clone());
    }

    fn host_of(&self, rank: usize) -> &str {
        &self.hosts[self.layout.host_of(rank)]
    }

    /// For ranks that are out of reach. Only the first carries the message.
    pub fn give_up(&mut self, ranks: &[usize], cause: String) {
        match self.expendable.checked_sub(ranks.len()).filter(|_| !self.ended) {
            Some(expendable) => {
                let mut message = format!("{cause}; the job goes on");
                self.losses.extend(ranks.iter().map(|&rank| (rank, std::mem::take(&mut message))));
                self.expendable = expendable;
            }
            None => self.die_out(Failure::new(1, cause)),
        }
    }

    /// Whether the ranks that still run have to be killed now.
    pub fn ended(&self) -> bool {
        self.ended
    }

    pub fn code(&self) -> u8 {
        self.code
    }

    pub fn take_message(&mut self) -> Option<String> {
        Some(std::mem::take(&mut self.message)).filter(|message| !message.is_empty())
    }

    /// Adds lines to the message.
    pub fn explain(&mut self, lines: &str) {
        self.message += if self.message.is_empty() { lines.trim_start() } else { lines };
    }

    pub fn take_losses(&mut self) -> Vec<(usize, String)> {
        std::mem::take(&mut self.losses)
    }

    /// Ends the job. The first cause gives the message, and the first code that is not zero stays.
    pub fn end(&mut self, failure: Failure) {
        if !std::mem::replace(&mut self.ended, true) {
            self.note_code(failure.code);
            self.message = failure.message;
        }
    }

    pub fn interrupt(&mut self, signal: i32) {
        self.interruption.get_or_insert(signal);
    }

    pub fn record(&mut self, rank: usize, event: Event) {
        match event {
            // The failure may have overtaken it.
            Event::Tied(true) => _ = self.untied.remove(&rank),
            Event::Tied(false) => _ = self.untied.insert(rank),
            _ if self.ended => {}
            Event::Initialized => self.initialized(rank),
            Event::Closed => self.stages[rank] = Stage::Finalized,
            Event::Reopened => self.stages[rank] = Stage::Initialized,
            Event::Finalized => {
                self.stages[rank] = Stage::Finalized;
                self.first_finalized.entry(self.programs[rank]).or_insert(rank);
            }
            Event::Aborted(code) => self.end(Failure::new(abort_exit_code(code), "")),
            Event::BrokeProtocol(fault) => self.blame(rank, 1, &fault),
            Event::Told(_) => {}
            Event::Exited(exit) => match self.interruption {
                Some(signal) => self.exited_on_request(rank, exit, signal),
                None => self.exited(rank, exit),
            },
        }
    }

    /// `None` if a spawned job has to end its parents' too.
    pub fn ending(&self) -> Option<Ending> {
        let is_on_its_own = !self.ended || self.untied.len() == self.stages.len();
        if is_on_its_own { Some(Ending::OnItsOwn) } else { self.is_extinct.then_some(Ending::Extinct) }
    }

    /// While it runs, it counts as a survivor.
    pub fn spawned_job_started(&mut self) {
        self.expendable += usize::from(self.tolerant);
    }

    pub fn spawned_job_ended(&mut self, ending: Ending, code: u8) {
        match ending {
            _ if self.ended => {}
            Ending::OnItsOwn => self.note_code(code),
            Ending::Extinct if self.tolerant && self.expendable == 0 => {
                self.die_out(Failure::new(code.max(1), "no rank has survived"))
            }
            Ending::Extinct => {}
        }
        self.expendable = self.expendable.saturating_sub(1);
    }

    fn die_out(&mut self, failure: Failure) {
        self.is_extinct |= self.tolerant && !self.ended;
        self.end(failure);
    }

    /// Call while this rank waits in a PMI barrier, which needs every rank.
    pub fn check_barrier(&mut self, waiting: usize) {
        if let Some(&rank) = self.first_finalized.get(&self.programs[waiting]) {
            self.blame(rank, 1, "called MPI_Finalize while other ranks wait for it in a PMI barrier");
        }
    }

    fn initialized(&mut self, rank: usize) {
        if std::mem::replace(&mut self.stages[rank], Stage::Initialized) == Stage::Initialized {
            self.blame(rank, 1, "started a second MPI program before the first had called MPI_Finalize");
        }
        self.programs[rank] += 1;
        self.most_programs = self.most_programs.max(self.programs[rank]);
        self.check_absentee();
    }

    fn exited(&mut self, rank: usize, exit: Exit) {
        match (exit, self.stages[rank]) {
            (Exit::Signal(number), _) => {
                self.lose(rank, signals::exit_code(number), &format!("was killed by {}", signals::describe(number)));
            }
            (Exit::Code(code), Stage::Initialized) => {
                self.lose(rank, code.max(1), &format!("exited with code {code} without calling MPI_Finalize"));
            }
            (Exit::Code(code), Stage::Started | Stage::Finalized) => {
                self.note_code(code);
                let earlier = self.absentee.filter(|&(other, _)| self.programs[other] <= self.programs[rank]);
                self.absentee = earlier.or(Some((rank, code)));
                self.check_absentee();
            }
        }
    }

    fn exited_on_request(&mut self, rank: usize, exit: Exit, signal: i32) {
        self.note_code(match exit {
            Exit::Code(0) if self.stages[rank] == Stage::Initialized => signals::exit_code(signal),
            Exit::Code(code) => code,
            Exit::Signal(number) => signals::exit_code(number),
        });
        if self.code != 0 {
            self.message = format!("the job was ended by {}", signals::describe(signal));
        }
    }

    fn check_absentee(&mut self) {
        let Some((rank, code)) = self.absentee else { return };
        let lack = match self.programs[rank] {
            run if run == self.most_programs => return,
            0 => "without calling MPI_Init, which other ranks called".into(),
            run => format!("after {run} MPI program{}, but other ranks began another", if run == 1 { "" } else { "s" }),
        };
        self.blame(rank, code.max(1), &format!("exited with code {code} {lack}"));
    }

    /// No survivor makes up for a rank that dies after it has finalized, so that still fails the job.
    fn lose(&mut self, rank: usize, code: u8, fault: &str) {
        let Some(expendable) = self.expendable.checked_sub(1) else {
            return self.die_out(self.failure_of(rank, code, fault));
        };
        self.expendable = expendable;
        if self.stages[rank] == Stage::Finalized {
            self.note_code(code);
        }
        self.losses.push((rank, format!("rank {rank} on {} {fault}; the job goes on without it", self.host_of(rank))));
    }

    fn blame(&mut self, rank: usize, code: u8, fault: &str) {
        self.end(self.failure_of(rank, code, fault));
    }

    fn failure_of(&self, rank: usize, code: u8, fault: &str) -> Failure {
        Failure::new(code, format!("rank {rank} on {} {fault}", self.host_of(rank)))
    }

    fn note_code(&mut self, code: u8) {
        if self.code == 0 {
            self.code = code;
        }
    }
}

/// An exit code has eight bits, and a failure must not turn into success by losing the others.
fn abort_exit_code(code: i32) -> u8 {
    (code as u8).max(u8::from(code != 0))
}

#[cfg(test)]
mod tests {
    use super::Event::*;
    use super::*;

    fn after(events: impl IntoIterator<Item = (usize, Event)>) -> (bool, u8, String) {
        let mut verdict = Verdict::new(2, "here", false);
        events.into_iter().for_each(|(rank, event)| verdict.record(rank, event));
        (verdict.ended(), verdict.code(), verdict.take_message().unwrap_or_default())
    }

    #[test]
    fn a_rank_that_skips_init_is_a_fault_in_either_order() {
        let exit = || (1, Exited(Exit::Code(0)));
        assert_eq!(after([exit()]), (false, 0, String::new()));
        for events in [[exit(), (0, Initialized)], [(0, Initialized), exit()]] {
            let (ended, code, message) = after(events);
            assert!(ended && code == 1 && message.contains("rank 1 on here") && message.contains("MPI_Init"));
        }
    }

    #[test]
    fn the_first_failing_rank_gives_the_code() {
        let (ended, code, _) = after([(0, Exited(Exit::Code(3))), (1, Exited(Exit::Signal(9)))]);
        assert_eq!((ended, code), (true, 3));
        assert_eq!(after([(0, Aborted(0)), (1, Exited(Exit::Signal(9)))]), (true, 0, String::new()));
    }

    #[test]
    fn a_tolerant_job_names_its_losses_and_fails_only_with_no_survivor() {
        let mut verdict = Verdict::new(3, "here", true);
        verdict.record(0, Initialized);
        verdict.record(0, Exited(Exit::Code(5)));
        verdict.record(2, Exited(Exit::Signal(9)));
        let losses = verdict.take_losses();
        assert!(matches!(&losses[..], [(0, _), (2, said)] if said.contains("rank 2 on here was killed")));
        assert_eq!((verdict.ended(), verdict.code()), (false, 0));
        verdict.record(1, Exited(Exit::Signal(9)));
        assert_eq!((verdict.ended(), verdict.code()), (true, 137));
    }

    #[test]
    fn ranks_must_run_equally_many_programs() {
        let run = |rank| [(rank, Initialized), (rank, Finalized)];
        let exit = |rank| [(rank, Exited(Exit::Code(0)))];
        let twice = |rank| run(rank).into_iter().chain(run(rank)).chain(exit(rank));
        assert_eq!(after(twice(0).chain(twice(1))), (false, 0, String::new()));
        let (ended, code, message) = after(twice(0).chain(run(1)).chain(exit(1)));
        assert!(ended && code == 1 && message.contains("rank 1 on here") && message.contains("after 1 MPI program"));
    }

    #[test]
    fn a_spawned_job_survives_for_a_tolerant_one_only_while_it_runs() {
        let outcome = |events: &str| {
            let mut verdict = Verdict::new(1, "here", true);
            verdict.spawned_job_started();
            events.chars().for_each(|event| match event {
                'k' => verdict.record(0, Exited(Exit::Signal(9))),
                'x' => verdict.spawned_job_ended(Ending::Extinct, 139),
                _ => verdict.spawned_job_ended(Ending::OnItsOwn, 0),
            });
            verdict.code()
        };
        assert_eq!(["x", "kf", "kx", "xk", "fk"].map(outcome), [0, 0, 139, 137, 137]);
    }

    #[test]
    fn a_nonzero_abort_code_stays_nonzero() {
        assert_eq!([0, 43, 256, -1, i32::MIN].map(abort_exit_code), [0, 43, 1, 255, 1]);
    }
}
