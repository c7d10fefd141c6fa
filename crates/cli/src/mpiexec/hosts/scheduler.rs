//! The hosts that a batch scheduler has given to the job in which mpiexec runs.

use std::env;
use std::path::Path;

use super::list::{self, Entry, Parsed, checked, read_lines, slot_count};
use super::slurm;
use crate::failure::{Failure, Result};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Scheduler {
    Slurm,
    Lsf,
    GridEngine,
    /// Also Torque.
    Pbs,
    Cobalt,
    LoadLeveler,
}

use Scheduler::*;

type Reader = fn(&str) -> Result<Vec<Entry>>;

/// The variables that describe an allocation. The first that is set counts.
const SOURCES: [(Scheduler, &str, Reader); 9] = [
    (Slurm, "SLURM_JOB_NODELIST", |_| slurm::entries()),
    (Slurm, "SLURM_JOB_NODELIST_HET_GROUP_0", |_| slurm::entries()),
    (Lsf, "LSB_MCPU_HOSTS", |pairs| checked(names_and_counts(pairs), "LSB_MCPU_HOSTS")),
    (Lsf, "LSB_DJOB_HOSTFILE", node_file),
    (Lsf, "LSB_HOSTS", |names| checked(names.split_whitespace().map(Entry::named).collect(), "LSB_HOSTS")),
    (GridEngine, "PE_HOSTFILE", |path| read_lines(Path::new(path), queue_line)),
    (Pbs, "PBS_NODEFILE", node_file),
    (Cobalt, "COBALT_NODEFILE", node_file),
    (LoadLeveler, "LOADL_HOSTFILE", node_file),
];

impl Scheduler {
    pub fn current() -> Option<Self> {
        SOURCES.iter().find(|(_, name, _)| variable(name).is_some()).map(|&(scheduler, ..)| scheduler)
    }

    pub fn entries(self) -> Result<Vec<Entry>> {
        let mut sources = SOURCES.iter().filter(|&&(scheduler, ..)| scheduler == self);
        let entries = sources.find_map(|(_, name, read)| Some(read(&variable(name)?)));
        entries.unwrap_or_else(|| Err(Failure::usage(format!("this is no allocation of {self:?}"))))
    }
}

pub fn variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.trim().is_empty())
}

/// A line for each slot.
fn node_file(path: &str) -> Result<Vec<Entry>> {
    read_lines(Path::new(path), list::entry)
}

fn counted(host: &str, count: Option<&str>) -> Parsed<Entry> {
    let entry = Entry::named(host)?;
    Ok(Entry { count: Some(slot_count(count.unwrap_or_default(), host)?), ..entry })
}

/// `a 4 b 4`.
fn names_and_counts(text: &str) -> Parsed<Vec<Entry>> {
    text.split_whitespace().collect::<Vec<_>>().chunks(2).map(|pair| counted(pair[0], pair.get(1).copied())).collect()
}

/// `HOST SLOTS QUEUE PROCESSORS`.
fn queue_line(line: &str) -> Parsed<Option<Entry>> {
    let mut words = line.split_whitespace();
    words.next().map(|host| counted(host, words.next())).transpose()
}
