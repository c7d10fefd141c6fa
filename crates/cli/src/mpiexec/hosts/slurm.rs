//! The nodes of a Slurm allocation.

use std::process::{Command, Stdio};

use super::list::{Entry, checked};
use super::scheduler::variable;
use crate::failure::{Context, Failure, Result};
use crate::mpiexec::options::parse_count;

/// Those of all components, if the job is heterogeneous.
pub fn entries() -> Result<Vec<Entry>> {
    let suffixes = (0..).map(|component| format!("_HET_GROUP_{component}"));
    let components: Vec<_> = suffixes.map_while(|suffix| component(&suffix)).collect::<Result<_>>()?;
    if components.is_empty() { component("").unwrap_or(Ok(Vec::new())) } else { Ok(components.concat()) }
}

fn component(suffix: &str) -> Option<Result<Vec<Entry>>> {
    let name = format!("SLURM_JOB_NODELIST{suffix}");
    let hosts = host_names(&variable(&name)?);
    let tasks = variable(&format!("SLURM_TASKS_PER_NODE{suffix}")).and_then(|text| tasks_per_node(&text));
    let mut tasks = tasks.into_iter().flatten();
    let entry = |host: &String| Entry::named(host).map(|entry| Entry { count: tasks.next(), ..entry });
    Some(hosts.and_then(|hosts| checked(hosts.iter().map(entry).collect(), name)))
}

/// From a list such as `a[1-4],b`.
pub fn host_names(nodes: &str) -> Result<Vec<String>> {
    let names = if nodes.contains('[') { scontrol(&["show", "hostnames", nodes])? } else { nodes.replace(',', " ") };
    Ok(names.split_whitespace().map(String::from).collect())
}

pub fn scontrol(args: &[&str]) -> Result<String> {
    let shown = Command::new("scontrol").args(args).stderr(Stdio::inherit()).output();
    let shown = shown.context("cannot run scontrol to read the allocation")?;
    match shown.status.success() {
        true => Ok(String::from_utf8_lossy(&shown.stdout).into()),
        false => Err(Failure::new(1, format!("cannot read the allocation: scontrol {} failed", args.join(" ")))),
    }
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
