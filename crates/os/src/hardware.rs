//! The parts of a host that processors share, as sysfs describes them or as a test [pretends](crate::pretence).

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

use crate::pretence;
use crate::topology::{self, parse_cpu_list};

/// The processors among these parts that this thread may use, in order.
pub fn allowed_cpus() -> Vec<usize> {
    pretence::machine().map_or_else(topology::allowed_cpus, pretence::Machine::allowed_cpus)
}

/// Groups `cpus` into physical cores, with the cores of one package next to each other.
pub fn physical_cores(cpus: &[usize]) -> Vec<Vec<usize>> {
    Package.group(cpus).iter().flat_map(|package| Core.group(package)).collect()
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Resource {
    Machine,
    Package,
    NumaNode,
    Cache(u8),
    Core,
    HardwareThread,
}

use Resource::*;

impl Resource {
    /// Largest first, on most machines.
    pub const ALL: [Resource; 8] = [Machine, Package, NumaNode, Cache(3), Cache(2), Cache(1), Core, HardwareThread];

    /// As hwloc spells it.
    pub fn name(self) -> String {
        match self {
            NumaNode => "NUMANode".into(),
            Cache(level) => format!("L{level}Cache"),
            HardwareThread => "PU".into(),
            Machine | Package | Core => format!("{self:?}"),
        }
    }

    pub fn exists(self) -> bool {
        self == Machine || allowed_cpus().first().is_some_and(|&cpu| self.cpus_around(cpu).is_some())
    }

    /// The one that this thread is confined to, if it is, by a number that is unique on the host.
    pub fn instance(self) -> Option<usize> {
        if self == Machine {
            return Some(0);
        }
        let allowed = allowed_cpus();
        let cpus = self.cpus_around(*allowed.first()?)?;
        cpus.first().copied().filter(|_| allowed.iter().all(|cpu| cpus.binary_search(cpu).is_ok()))
    }

    /// The one that holds this processor, by a number that is unique on the host.
    pub fn around(self, cpu: usize) -> Option<usize> {
        self.cpus_around(cpu)?.first().copied()
    }

    /// Groups `cpus` by the instance that they share. Where sysfs is silent, each is a core and all share the rest.
    pub fn group(self, cpus: &[usize]) -> Vec<Vec<usize>> {
        let (mut first_of, mut groups) = (BTreeMap::new(), BTreeMap::<_, Vec<usize>>::new());
        for &cpu in cpus {
            // One read names the group for all its members.
            if !first_of.contains_key(&cpu) {
                let members = self.cpus_around(cpu).unwrap_or_else(|| if self == Core { vec![] } else { cpus.into() });
                first_of.extend(members.into_iter().map(|member| (member, cpu)));
            }
            groups.entry(*first_of.entry(cpu).or_insert(cpu)).or_default().push(cpu);
        }
        groups.into_values().collect()
    }

    /// The processors that share this resource with `cpu`, in order.
    fn cpus_around(self, cpu: usize) -> Option<Vec<usize>> {
        if let Some(machine) = pretence::machine() {
            return Some(machine.cpus_around(self, cpu));
        }
        let home = PathBuf::from(format!("/sys/devices/system/cpu/cpu{cpu}"));
        let entries = |folder: PathBuf| fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
        let holds = |file: PathBuf, text: &str| fs::read_to_string(file).is_ok_and(|found| found.trim() == text);
        let list = match self {
            Machine => "/sys/devices/system/cpu/online".into(),
            Package => home.join("topology/core_siblings_list"),
            NumaNode => entries(home).map(|node| node.join("cpulist")).find(|list| list.exists())?,
            Cache(level) => entries(home.join("cache"))
                .find(|cache| {
                    holds(cache.join("level"), &level.to_string()) && !holds(cache.join("type"), "Instruction")
                })?
                .join("shared_cpu_list"),
            Core => home.join("topology/thread_siblings_list"),
            HardwareThread => return Some(vec![cpu]),
        };
        parse_cpu_list(&fs::read_to_string(list).ok()?)
    }
}
