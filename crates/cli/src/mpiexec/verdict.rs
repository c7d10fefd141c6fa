//! Whether the job goes on, and its exit code, judged from what happens to its ranks. No I/O.

use ferry_pmi::Layout;
use ferry_pmi::diagnosis::Told;

use super::reaper::Exit;
use super::signals;
use crate::failure::Failure;

#[derive(Debug)]
pub enum Event {
    Initialized,
    /// The rank has nothing of MPI open, but may open a session again.
    Closed,
    Reopened,
    Finalized,
    Aborted(i32),
    BrokeProtocol(String),
    Told(Told),
    Exited(Exit),
}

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
    uses_mpi: bool,
    /// The first rank that exited without initializing, which is a fault only if another rank does initialize.
    absentee: Option<(usize, u8)>,
    first_finalized: Option<usize>,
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
            uses_mpi: false,
            absentee: None,
            first_finalized: None,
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
            None => self.end(Failure::new(1, cause)),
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
            _ if self.ended => {}
            Event::Initialized => self.initialized(rank),
            Event::Closed => self.stages[rank] = Stage::Finalized,
            Event::Reopened => self.stages[rank] = Stage::Initialized,
            Event::Finalized => {
                self.stages[rank] = Stage::Finalized;
                self.first_finalized.get_or_insert(rank);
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

    /// Call while ranks wait in a PMI barrier, which needs every rank.
    pub fn check_barrier(&mut self) {
        if let Some(rank) = self.first_finalized {
            self.blame(rank, 1, "called MPI_Finalize while other ranks wait for it in a PMI barrier");
        }
    }

    fn initialized(&mut self, rank: usize) {
        if std::mem::replace(&mut self.stages[rank], Stage::Initialized) != Stage::Started {
            self.blame(rank, 1, "started a second MPI program; each mpiexec can run only one in each rank");
        }
        self.uses_mpi = true;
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
            (Exit::Code(code), Stage::Finalized) => self.note_code(code),
            (Exit::Code(code), Stage::Started) => {
                self.note_code(code);
                self.absentee.get_or_insert((rank, code));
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
        if let Some((rank, code)) = self.absentee.filter(|_| self.uses_mpi) {
            self.blame(
                rank,
                code.max(1),
                &format!("exited with code {code} without calling MPI_Init, which other ranks called"),
            );
        }
    }

    /// No survivor makes up for a rank that dies after it has finalized, so that still fails the job.
    fn lose(&mut self, rank: usize, code: u8, fault: &str) {
        let Some(expendable) = self.expendable.checked_sub(1) else { return self.blame(rank, code, fault) };
        self.expendable = expendable;
        if self.stages[rank] == Stage::Finalized {
            self.note_code(code);
        }
        self.losses.push((rank, format!("rank {rank} on {} {fault}; the job goes on without it", self.host_of(rank))));
    }

    fn blame(&mut self, rank: usize, code: u8, fault: &str) {
        self.end(Failure::new(code, format!("rank {rank} on {} {fault}", self.host_of(rank))));
    }

    pub fn note_code(&mut self, code: u8) {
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
    fn a_nonzero_abort_code_stays_nonzero() {
        assert_eq!([0, 43, 256, -1, i32::MIN].map(abort_exit_code), [0, 43, 1, 255, 1]);
    }
}
