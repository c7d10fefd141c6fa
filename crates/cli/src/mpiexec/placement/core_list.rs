//! Lists of cores as Open MPI's users write them, which count in the order of `lstopo` and not as the kernel does.

use std::ops::RangeInclusive;

use ferry_os::hardware::Resource;
use serde::{Deserialize, Serialize};

use crate::mpiexec::options::parse_range;

/// Such as `0-3,8`, or with sockets `0:2-3;1:*`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CoreList {
    text: String,
    runs: Vec<Run>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Run {
    socket: Option<usize>,
    /// `None` for all.
    numbers: Option<RangeInclusive<usize>>,
}

impl CoreList {
    pub fn parse(text: &str) -> Option<Self> {
        let mut runs = Vec::new();
        for group in text.split(';') {
            let mut socket = None;
            for mut item in group.split(',').map(str::trim) {
                if let Some((number, cores)) = item.split_once(':') {
                    (socket, item) = (Some(number.trim().parse().ok()?), cores.trim());
                }
                runs.push(Run { socket, numbers: if item == "*" { None } else { Some(parse_range(item)?) } });
            }
        }
        Some(Self { text: text.into(), runs })
    }

    /// The processors of each listed `unit`, in the list's order. Only `cpus` are counted.
    pub fn pick(&self, unit: Resource, cpus: &[usize]) -> Result<Vec<Vec<usize>>, String> {
        let (sockets, mut picked) = (Resource::Package.group(cpus), Vec::new());
        let lacks = |what: &str, number: usize, count: usize, owner: &str| {
            format!("{} names {what} {number}, but the last that the job may use{owner} is {}", self.text, count - 1)
        };
        for Run { socket, numbers } in &self.runs {
            let within = match *socket {
                Some(socket) => sockets.get(socket).ok_or_else(|| lacks("socket", socket, sockets.len(), ""))?,
                None => cpus,
            };
            let units = super::units(unit, within);
            let numbers = numbers.clone().unwrap_or(0..=units.len() - 1);
            let what = if unit == Resource::Core { "core" } else { "hardware thread" };
            let owner = if socket.is_some() { " in that socket" } else { "" };
            let listed = units.get(numbers.clone()).ok_or_else(|| lacks(what, *numbers.end(), units.len(), owner))?;
            picked.extend_from_slice(listed);
        }
        Ok(picked)
    }

    /// Reads the numbers as the kernel's, and gives the `unit` around each.
    pub fn pick_physical(&self, unit: Resource, cpus: &[usize]) -> Result<Vec<Vec<usize>>, String> {
        let (units, mut picked) = (super::units(unit, cpus), Vec::new());
        for run in &self.runs {
            let Run { socket: None, numbers: Some(numbers) } = run else {
                return Err(format!("{} is not a list of the kernel's numbers for processors", self.text));
            };
            for cpu in numbers.clone() {
                let around = units.iter().find(|unit| unit.contains(&cpu));
                picked.push(around.cloned().ok_or_else(|| {
                    format!("the job may not use processor {cpu}, only {}", ferry_os::topology::cpu_list(cpus))
                })?);
            }
        }
        Ok(picked)
    }
}
