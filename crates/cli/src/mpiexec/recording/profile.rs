//! The totals of all ranks, put together. Times are in nanoseconds.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::io;
use std::ops::Range;

use ferry_record::{Reader, SIZE_CLASSES, Totals, Traffic};

use crate::mpiexec::plan::Plan;

/// Beyond this many ranks, neighbours share a row and a column of the heat map.
const MOST_BINS: usize = 128;

pub const KINDS: [&str; 2] = ["point-to-point", "collective"];

pub struct Profile {
    pub command: String,
    /// From the job's first entry to MPI to its last exit.
    pub span: Range<u64>,
    /// By rank: how long its own span is, and how much of that it spent in MPI.
    pub elapsed: Vec<u64>,
    pub in_mpi: Vec<u64>,
    /// The costliest first.
    pub routines: Vec<Routine>,
    /// By kind of message.
    pub sizes: [[u64; SIZE_CLASSES]; 2],
    pub sent: [Traffic; 2],
    pub ranks_per_bin: usize,
    /// By the sender's bin, the receiver's bin, and kind.
    pub heat: Vec<Vec<[Traffic; 2]>>,
    pub communicators: BTreeMap<String, Traffic>,
}

pub struct Routine {
    pub name: String,
    pub calls: u64,
    /// By rank.
    pub times: Vec<u64>,
}

/// How a time varies between ranks. The extremes come with their ranks.
#[derive(Debug, PartialEq)]
pub struct Spread {
    pub mean: u64,
    pub least: (u64, usize),
    pub most: (u64, usize),
}

impl Spread {
    pub fn of(times: &[u64]) -> Self {
        let ranked = || times.iter().copied().zip(0..);
        Self {
            mean: mean(times),
            least: ranked().min().unwrap_or_default(),
            most: ranked().min_by_key(|&(time, _)| Reverse(time)).unwrap_or_default(),
        }
    }
}

pub fn mean(times: &[u64]) -> u64 {
    (times.iter().map(|&time| u128::from(time)).sum::<u128>() / times.len() as u128) as u64
}

impl Profile {
    /// `None` if no rank called MPI.
    pub fn read(reader: &Reader, plan: &Plan, end: u64) -> io::Result<Option<Self>> {
        let mut profile = Self::empty(plan);
        for rank in 0..plan.size {
            let totals = reader.totals(rank, end)?;
            profile.add_messages(rank, &totals);
            profile.add_calls(rank, totals);
        }
        profile.routines.sort_by_cached_key(|routine| Reverse(mean(&routine.times)));
        Ok((!profile.routines.is_empty()).then_some(profile))
    }

    fn empty(plan: &Plan) -> Self {
        let commands = plan.programs.iter().map(|program| program.command.join(std::ffi::OsStr::new(" ")));
        let ranks_per_bin = plan.size.div_ceil(MOST_BINS);
        let bins = plan.size.div_ceil(ranks_per_bin);
        Self {
            command: commands.map(|words| words.display().to_string()).collect::<Vec<_>>().join(" : "),
            span: Range { start: u64::MAX, end: 0 },
            elapsed: vec![0; plan.size],
            in_mpi: vec![0; plan.size],
            routines: Vec::new(),
            sizes: [[0; SIZE_CLASSES]; 2],
            sent: Default::default(),
            ranks_per_bin,
            heat: vec![vec![Default::default(); bins]; bins],
            communicators: BTreeMap::new(),
        }
    }

    fn add_calls(&mut self, rank: usize, totals: Totals) {
        let Some(span) = totals.span else { return };
        self.span = self.span.start.min(span.start)..self.span.end.max(span.end);
        self.elapsed[rank] = span.end - span.start;
        for total in totals.routines.into_values() {
            let at = self.routines.iter().position(|routine| routine.name == total.name).unwrap_or_else(|| {
                self.routines.push(Routine { name: total.name, calls: 0, times: vec![0; self.elapsed.len()] });
                self.routines.len() - 1
            });
            self.routines[at].calls += total.calls;
            self.routines[at].times[rank] += total.nanoseconds;
            self.in_mpi[rank] += total.nanoseconds;
        }
    }

    fn add_messages(&mut self, rank: usize, totals: &Totals) {
        for kind in 0..KINDS.len() {
            self.sizes[kind].iter_mut().zip(totals.sizes[kind]).for_each(|(sum, count)| *sum += count);
            for (receiver, sent) in totals.sent_to.iter().enumerate() {
                self.heat[rank / self.ranks_per_bin][receiver / self.ranks_per_bin][kind] += sent[kind];
                self.sent[kind] += sent[kind];
            }
        }
        for communicator in totals.communicators.iter().filter(|communicator| communicator.sent.messages > 0) {
            *self.communicators.entry(communicator.name.clone()).or_default() += communicator.sent;
        }
    }

    pub fn ranks(&self) -> usize {
        self.elapsed.len()
    }

    /// Threads can together be in MPI for longer than their rank runs.
    pub fn outside_mpi(&self) -> Vec<u64> {
        self.elapsed.iter().zip(&self.in_mpi).map(|(elapsed, in_mpi)| elapsed.saturating_sub(*in_mpi)).collect()
    }

    /// A mean time, as a percentage of the ranks' mean span.
    pub fn share(&self, time: u64) -> f64 {
        100.0 * time as f64 / mean(&self.elapsed).max(1) as f64
    }
}
