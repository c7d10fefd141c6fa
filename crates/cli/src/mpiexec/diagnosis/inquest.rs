//! Probes the ranks in rounds, and proves a deadlock from their answers. No I/O.
//!
//! A rank answers only while it waits, so a round lasts until all have waited, and a busy job sees no traffic. Say that
//! two rounds bring the same counts and no doubts. Then all that was ever sent had arrived before the second began, and
//! every rank has polled since and found nothing: none can act first. A third round fetches the facts for the report.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use ferry_pmi::diagnosis::{Answer, Frame, Item, LEAST_WAIT, Probe, Told};

use crate::mpiexec::news::Event;
use crate::mpiexec::reaper::Exit;

const ROUNDS_OF_PROOF: u32 = 3;
/// The most that is kept of one description.
const MOST_FACTS: usize = 4096;

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stage {
    #[default]
    BeforeMpi,
    InMpi,
    AfterMpi,
    Exited,
    Killed,
}

#[derive(Default)]
pub struct Description {
    pub stacks: Vec<Vec<Frame>>,
    pub items: Vec<Item>,
    pub remarks: Vec<String>,
    pub idle: Duration,
    pub doubt: String,
}

#[derive(Default)]
pub struct Rank {
    pub stage: Stage,
    pub description: Option<Description>,
    /// The signal, and the stack.
    pub crash: Option<(i32, Vec<Frame>)>,
    /// What it has told since its last answer.
    facts: Vec<Told>,
    /// The latest probe, until it is answered.
    asked: Option<Probe>,
    activity: Option<u64>,
}

pub struct Inquest {
    ranks: Vec<Rank>,
    probe: Probe,
    /// The ranks that have yet to answer in this round.
    awaited: BTreeSet<usize>,
    /// This round so far has brought no doubt and no change.
    is_still: bool,
    /// How many rounds in a row agree. The first of them only sets the counts.
    agreeing: u32,
    is_surveying: bool,
    last_exit: Option<Instant>,
    outbox: Vec<(usize, Probe)>,
}

impl Inquest {
    pub fn new(size: usize) -> Self {
        Self {
            ranks: (0..size).map(|_| Rank { asked: Some(Probe::FIRST), ..Rank::default() }).collect(),
            probe: Probe::FIRST,
            awaited: (0..size).collect(),
            is_still: true,
            agreeing: 0,
            is_surveying: false,
            last_exit: None,
            outbox: Vec::new(),
        }
    }

    pub fn ranks(&self) -> &[Rank] {
        &self.ranks
    }

    pub fn is_proven(&self) -> bool {
        self.agreeing >= ROUNDS_OF_PROOF
    }

    pub fn uses_mpi(&self) -> bool {
        self.ranks.iter().any(|rank| matches!(rank.stage, Stage::InMpi | Stage::AfterMpi))
    }

    pub fn all_are_described(&self) -> bool {
        self.ranks.iter().all(|rank| rank.stage != Stage::InMpi || rank.description.is_some())
    }

    pub fn take_probes(&mut self) -> Vec<(usize, Probe)> {
        std::mem::take(&mut self.outbox)
    }

    /// Forgets the descriptions, and asks for new ones.
    pub fn start_survey(&mut self) {
        if !self.is_proven() {
            self.ranks.iter_mut().for_each(|rank| rank.description = None);
            (self.is_surveying, self.agreeing) = (true, 0);
            self.start_round();
        }
    }

    pub fn end_survey(&mut self) {
        self.is_surveying = false;
    }

    pub fn observe(&mut self, rank: usize, event: &Event, now: Instant) {
        match event {
            _ if self.is_proven() => {}
            // The rank's next program has seen no probe.
            Event::Initialized if self.ranks[rank].stage != Stage::BeforeMpi => {
                (self.ranks[rank], self.is_still) = (Rank { stage: Stage::InMpi, ..Rank::default() }, false);
                self.ask(rank);
            }
            Event::Initialized | Event::Reopened => self.ranks[rank].stage = Stage::InMpi,
            Event::Closed | Event::Finalized => self.ranks[rank].stage = Stage::AfterMpi,
            Event::Exited(exit) => {
                self.ranks[rank].stage = if matches!(exit, Exit::Signal(_)) { Stage::Killed } else { Stage::Exited };
                (self.last_exit, self.is_still) = (Some(now), false);
                self.count_as_answered(rank);
            }
            Event::Told(Told::Answer(answer)) => self.take_answer(rank, answer, now),
            Event::Told(fact) => self.ranks[rank].take_fact(fact),
            _ => {}
        }
    }

    fn take_answer(&mut self, number: usize, answer: &Answer, now: Instant) {
        let rank = &mut self.ranks[number];
        rank.describe(answer);
        if rank.asked.take_if(|probe| probe.number == answer.probe).is_none() {
            return;
        }
        if answer.probe != self.probe.number {
            return self.ask(number);
        }
        let is_same = rank.activity.replace(answer.activity) == Some(answer.activity) || self.agreeing == 0;
        // What a rank sent just before it exited may still be in the network.
        let has_settled = answer.idle >= LEAST_WAIT && self.last_exit.is_none_or(|exit| now - exit >= LEAST_WAIT);
        self.is_still &= is_same && has_settled && answer.doubt.is_empty();
        self.count_as_answered(number);
    }

    fn count_as_answered(&mut self, rank: usize) {
        if self.awaited.remove(&rank) && self.awaited.is_empty() {
            self.agreeing = if self.is_still { self.agreeing + 1 } else { 0 };
            if !self.is_proven() {
                self.start_round();
            }
        }
    }

    fn start_round(&mut self) {
        let wants_facts = self.is_surveying || self.agreeing + 1 == ROUNDS_OF_PROOF;
        (self.probe, self.is_still) = (Probe { number: self.probe.number + 1, wants_facts }, true);
        self.awaited = (0..self.ranks.len()).filter(|&rank| self.ranks[rank].stage < Stage::Exited).collect();
        for rank in self.awaited.clone() {
            // So a rank that computes has at most two probes to read.
            if self.ranks[rank].asked.is_none_or(|probe| wants_facts && !probe.wants_facts) {
                self.ask(rank);
            }
        }
    }

    fn ask(&mut self, rank: usize) {
        self.ranks[rank].asked = Some(self.probe);
        self.outbox.push((rank, self.probe));
    }
}

impl Rank {
    fn take_fact(&mut self, fact: &Told) {
        match (fact, &mut self.crash) {
            (&Told::Crash(signal), crash) => *crash = Some((signal, Vec::new())),
            (Told::Frame(frame), Some((_, frames))) if frames.len() < MOST_FACTS => frames.push(frame.clone()),
            _ if self.facts.len() < MOST_FACTS => self.facts.push(fact.clone()),
            _ => {}
        }
    }

    fn describe(&mut self, answer: &Answer) {
        if self.facts.is_empty() {
            return;
        }
        let description = Description { idle: answer.idle, doubt: answer.doubt.clone(), ..Description::default() };
        let Description { stacks, items, remarks, .. } = self.description.insert(description);
        for fact in std::mem::take(&mut self.facts) {
            match fact {
                Told::Thread => stacks.push(Vec::new()),
                Told::Frame(frame) => _ = stacks.last_mut().map(|stack| stack.push(frame)),
                Told::Item(item) => items.push(item),
                Told::Remark(remark) => remarks.push(remark),
                Told::Crash(_) | Told::Answer(_) => {}
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn answer(inquest: &mut Inquest, rank: usize, activity: u64, doubt: &str, now: Instant) {
        let Some(Probe { number: probe, .. }) = inquest.ranks[rank].asked else { return };
        let answer = Answer { probe, activity, idle: LEAST_WAIT, doubt: doubt.into() };
        inquest.observe(rank, &Event::Told(Told::Answer(answer)), now);
    }

    /// After how many rounds of two ranks there is proof, given rank 1's count and doubt in each.
    fn proven_after(rounds: &[(u64, &str)]) -> Option<usize> {
        let mut inquest = Inquest::new(2);
        (1..=rounds.len()).find(|&round| {
            answer(&mut inquest, 0, 5, "", Instant::now());
            answer(&mut inquest, 1, rounds[round - 1].0, rounds[round - 1].1, Instant::now());
            inquest.is_proven()
        })
    }

    #[test]
    fn any_activity_or_doubt_restarts_the_proof() {
        assert_eq!(proven_after(&[(1, ""); 9]), Some(3));
        assert_eq!(proven_after(&[(1, ""), (1, ""), (2, ""), (2, ""), (3, ""), (3, ""), (4, "")]), None);
        assert_eq!(proven_after(&[(1, ""), (1, ""), (1, "threads"), (1, ""), (1, ""), (1, "")]), Some(6));
    }

    #[test]
    fn a_silent_rank_prevents_proof_until_well_after_its_exit() {
        let (mut inquest, now) = (Inquest::new(2), Instant::now());
        let is_proven_at = |inquest: &mut Inquest, now| {
            (0..9).for_each(|_| answer(inquest, 0, 5, "", now));
            inquest.is_proven()
        };
        assert!(!is_proven_at(&mut inquest, now));
        inquest.observe(1, &Event::Exited(Exit::Code(0)), now);
        assert!(!is_proven_at(&mut inquest, now));
        assert!(is_proven_at(&mut inquest, now + LEAST_WAIT));
    }

    #[test]
    fn probes_do_not_pile_up_for_a_rank_that_computes() {
        let mut inquest = Inquest::new(2);
        answer(&mut inquest, 0, 5, "", Instant::now());
        answer(&mut inquest, 1, 5, "", Instant::now());
        (0..100).for_each(|_| inquest.start_survey());
        assert_eq!(inquest.take_probes().iter().filter(|(rank, _)| *rank == 1).count(), 2);
    }
}
