//! Explains hangs and crashes.
//!
//! `inquest` probes the ranks and proves deadlocks. `report` puts what they told into words, with `hints` at the cause
//! and source lines from `symbols`. `status` serves `ferry status`.

mod hints;
mod inquest;
mod report;
pub mod status;
mod symbols;

use std::time::{Duration, Instant};

use ferry_pmi::diagnosis::Probe;

use self::inquest::Inquest;
pub use self::report::{name_all_ranks, name_ranks};
use self::status::Desk;
pub use self::symbols::SourceLines;
use super::mpir::ProcessTable;
use super::news::Event;
use super::plan::Plan;
use super::watch::Interest;
use crate::failure::Failure;

/// A waiting thread looks for a probe twice a second, and a rank then waits as long again for its other threads.
const SURVEY: Duration = Duration::from_millis(1300);

pub struct Diagnosis {
    inquest: Inquest,
    desk: Option<Desk>,
    /// When to answer the callers at the desk.
    answer_at: Option<Instant>,
    time_limit: Option<Instant>,
    /// When to start the survey that is printed at the time limit.
    last_survey_at: Option<Instant>,
}

impl Diagnosis {
    pub fn new(plan: &Plan) -> Self {
        let time_limit = plan.timeout.map(|timeout| Instant::now() + timeout);
        Self {
            inquest: Inquest::new(plan.size),
            // A job that cannot be asked still runs.
            desk: Desk::open(plan).ok(),
            answer_at: None,
            time_limit,
            last_survey_at: plan.timeout.map(|timeout| Instant::now() + timeout.saturating_sub(SURVEY)),
        }
    }

    pub fn interest(&self) -> Interest<'_> {
        self.desk.as_ref().and_then(Desk::interest)
    }

    pub fn deadline(&self) -> Option<Instant> {
        self.answer_at.into_iter().chain(self.last_survey_at).min()
    }

    pub fn observe(&mut self, rank: usize, event: &Event) {
        self.inquest.observe(rank, event, Instant::now());
    }

    /// Call after each turn of the event loop. Gives the probes to send, and to whom.
    pub fn act(&mut self, has_callers: bool, plan: &Plan, processes: ProcessTable) -> Vec<(usize, Probe)> {
        let now = Instant::now();
        if has_callers && self.desk.as_mut().is_some_and(Desk::admit) && self.answer_at.is_none() {
            self.answer_at = Some(now + SURVEY);
            self.inquest.start_survey();
        }
        if self.last_survey_at.take_if(|at| *at <= now).is_some() {
            self.inquest.start_survey();
        }
        if self.answer_at.take_if(|at| *at <= now || self.inquest.all_are_described()).is_some() {
            let report = report::survey(self.inquest.ranks()) + &status::whereabouts(plan, processes);
            self.desk.iter_mut().for_each(|desk| desk.answer(&report));
            if self.time_limit.is_none_or(|limit| now + SURVEY < limit) {
                self.inquest.end_survey();
            }
        }
        self.inquest.take_probes()
    }

    pub fn deadlock(&self) -> Option<Failure> {
        let message = "deadlock: every rank waits, and no message is on its way";
        self.inquest.is_proven().then(|| Failure::new(1, message))
    }

    /// The lines that follow the reason for the job's end. Call once the ranks are gone, since it may take a while.
    pub fn explanation(&mut self, failed: bool) -> String {
        self.desk = None;
        let (ranks, timed_out) = (self.inquest.ranks(), self.time_limit.is_some_and(|limit| limit <= Instant::now()));
        match failed {
            true if self.inquest.is_proven() => report::deadlock(ranks),
            true if timed_out && self.inquest.uses_mpi() => report::survey(ranks),
            _ => report::crashes(ranks),
        }
    }
}
