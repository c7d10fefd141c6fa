//! The hosts that a batch scheduler has given to the job in which mpiexec runs.

use std::env;
use std::path::Path;
use std::process::{Command, Stdio};

use super::list::{self, Entry, Parsed, checked, read_lines, slot_count};
use crate::failure::{Context, Failure, Result};
use crate::mpiexec::options::parse_count;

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
const SOURCES: [(Scheduler, &str, Reader); 8] = [
    (Slurm, "SLURM_JOB_NODELIST", |_| Ok(slurm_components()?.concat())),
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

/// The hosts of each component of a heterogeneous job. Any other job has one.
pub fn slurm_components() -> Result<Vec<Vec<Entry>>> {
    let suffixes = (0..).map(|component| format!("_HET_GROUP_{component}"));
    let components: Vec<_> = suffixes.map_while(|suffix| slurm_component(&suffix)).collect::<Result<_>>()?;
    if components.is_empty() { slurm_component("").into_iter().collect() } else { Ok(components) }
}

fn slurm_component(suffix: &str) -> Option<Result<Vec<Entry>>> {
    let name = format!("SLURM_JOB_NODELIST{suffix}");
    let nodes = variable(&name)?;
    let tasks = variable(&format!("SLURM_TASKS_PER_NODE{suffix}")).and_then(|text| tasks_per_node(&text));
    let mut tasks = tasks.into_iter().flatten();
    let entry = |host: &str| Entry::named(host).map(|entry| Entry { count: tasks.next(), ..entry });
    let names = if nodes.contains('[') { expand(&nodes) } else { Ok(nodes.replace(',', " ")) };
    Some(names.and_then(|names| checked(names.split_whitespace().map(entry).collect(), name)))
}

fn expand(nodes: &str) -> Result<String> {
    let shown = Command::new("scontrol").args(["show", "hostnames", nodes]).stderr(Stdio::inherit()).output();
    Ok(String::from_utf8_lossy(&shown.context("cannot run scontrol to read SLURM_JOB_NODELIST")?.stdout).into())
}

/// As in `2(x3),1`.
fn tasks_per_node(text: &str) -> Option<Vec<usize>> {
    let run = |text: &str| {
        let (tasks, nodes) = text.trim_end_matches(')').split_once("(x").unwrap_or((text, "1"));
        Some(vec![parse_count(tasks)?; parse_count(nodes)?])
    };
    Some(text.split(',').map(run).collect::<Option<Vec<_>>>()?.concat())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn slurm_repeats_counts() {
        assert_eq!(tasks_per_node("2(x3),1"), Some(vec![2, 2, 2, 1]));
    }
}
