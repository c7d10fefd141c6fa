//! For tests: a host that looks like any machine, to whatever places ranks or picks algorithms.
//!
//! No rank is really bound under it, and waiting still follows the real cores.

use std::env;
use std::sync::LazyLock;

use crate::hardware::Resource;
use crate::topology::parse_cpu_list;

/// Totals, such as `sockets=2,numa=8,l3=16,cores=128`, and perhaps `threads=2` for each core.
pub const MACHINE: &str = "FERRY_PRETEND_MACHINE";
/// Stands for the affinity mask, in the kernel's list format. mpiexec sets it where it would bind a rank.
pub const CPUS: &str = "FERRY_PRETEND_CPUS";

/// Numbered as Linux does on x86-64: the first thread of every core, then the second.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Machine {
    sockets: usize,
    numa: usize,
    l3: usize,
    cores: usize,
    threads: usize,
}

static PRETENDED: LazyLock<Option<Machine>> = LazyLock::new(|| {
    read(MACHINE, "totals that divide the cores, such as sockets=2,numa=8,l3=16,cores=128", Machine::parse)
});

pub fn machine() -> Option<Machine> {
    *PRETENDED
}

/// How many processors algorithms are chosen for, on a host where `real` are usable.
pub fn cpus_or(real: usize) -> usize {
    machine().map_or(real, Machine::cpus)
}

/// A mistyped value ends the process, since a test would otherwise pass without testing anything.
fn read<T>(name: &str, expected: &str, parse: impl FnOnce(&str) -> Option<T>) -> Option<T> {
    let text = env::var(name).ok().filter(|text| !text.is_empty())?;
    parse(&text).or_else(|| {
        eprintln!("ferry: {name} takes {expected}, not {text:?}");
        crate::exit_at_once(2)
    })
}

impl Machine {
    /// By default there is one socket, one NUMA node for each socket, and one L3 cache for each NUMA node.
    pub fn parse(text: &str) -> Option<Self> {
        const KEYS: [&str; 5] = ["sockets", "numa", "l3", "cores", "threads"];
        let mut counts = [None; KEYS.len()];
        for field in text.split(',') {
            let (key, count) = field.split_once('=')?;
            let count = count.trim().parse::<u16>().ok().filter(|&count| count > 0)?;
            counts[KEYS.iter().position(|known| known.eq_ignore_ascii_case(key.trim()))?] = Some(count.into());
        }
        let [sockets, numa, l3, cores, threads] = counts;
        let sockets = sockets.unwrap_or(1);
        let numa = numa.unwrap_or(sockets);
        let machine = Self { sockets, numa, l3: l3.unwrap_or(numa), cores: cores?, threads: threads.unwrap_or(1) };
        [sockets, numa, machine.l3].iter().all(|&parts| machine.cores.is_multiple_of(parts)).then_some(machine)
    }

    pub fn cpus(self) -> usize {
        self.cores * self.threads
    }

    pub(crate) fn allowed_cpus(self) -> Vec<usize> {
        let within = |text: &str| parse_cpu_list(text).filter(|cpus| cpus.iter().all(|&cpu| cpu < self.cpus()));
        let mut cpus = read(CPUS, "a list of its processors", within).unwrap_or_else(|| (0..self.cpus()).collect());
        cpus.sort_unstable();
        cpus
    }

    /// The processors that share `resource` with `cpu`, in order.
    pub(crate) fn cpus_around(self, resource: Resource, cpu: usize) -> Vec<usize> {
        let width = match resource {
            Resource::Machine => self.cores,
            Resource::Package => self.cores / self.sockets,
            Resource::NumaNode => self.cores / self.numa,
            Resource::Cache(3..) => self.cores / self.l3,
            Resource::Cache(_) | Resource::Core => 1,
            Resource::HardwareThread => return vec![cpu],
        };
        let first = cpu % self.cores / width * width;
        (0..self.threads)
            .flat_map(|thread| (first..first + width).map(move |core| thread * self.cores + core))
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parts_are_runs_of_cores_with_all_their_threads() {
        let machine = Machine::parse("sockets=2,l3=4,cores=8,threads=2").unwrap();
        assert_eq!(machine.cpus_around(Resource::NumaNode, 13), [4, 5, 6, 7, 12, 13, 14, 15]);
        assert_eq!(machine.cpus_around(Resource::Cache(3), 3), [2, 3, 10, 11]);
        assert_eq!(machine.cpus_around(Resource::Core, 9), [1, 9]);
    }

    #[test]
    fn an_impossible_machine_is_refused() {
        for text in ["sockets=2", "cores=0", "sockets=3,cores=8", "cores=8,dies=2", "128"] {
            assert_eq!(Machine::parse(text), None, "{text}");
        }
    }
}
