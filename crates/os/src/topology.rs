//! Which processors this process may use, and how they make up cores.

use std::collections::BTreeMap;
use std::fs;

pub use rustix::thread::CpuSet;

/// How many processors this process may keep busy: its affinity mask, limited by its cgroup's quota.
pub fn usable_cpus() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

/// The processors (hardware threads) in this thread's affinity mask. Empty if the kernel does not tell.
pub fn allowed_cpus() -> Vec<usize> {
    let mask = rustix::thread::sched_getaffinity(None).unwrap_or_default();
    (0..CpuSet::MAX_CPU).filter(|&cpu| mask.is_set(cpu)).collect()
}

/// Groups `cpus` into physical cores, with the cores of one package next to each other.
/// A processor that sysfs does not describe counts as a core.
pub fn physical_cores(cpus: &[usize]) -> Vec<Vec<usize>> {
    let read = |cpu, name: &str| fs::read_to_string(format!("/sys/devices/system/cpu/cpu{cpu}/topology/{name}")).ok();
    group_by_core(cpus, read)
}

/// The affinity mask that holds `cpus`, which come from [`allowed_cpus`].
pub fn mask_of(cpus: &[usize]) -> CpuSet {
    let mut mask = CpuSet::new();
    cpus.iter().for_each(|&cpu| mask.set(cpu));
    mask
}

/// Moves this thread to the processor that is the `nth` of `among`'s share of those it may use. It stays free to move on.
pub fn move_to_share(nth: usize, among: usize) {
    let Ok(allowed) = rustix::thread::sched_getaffinity(None) else { return };
    let home = (0..CpuSet::MAX_CPU).filter(|&cpu| allowed.is_set(cpu)).nth(nth * allowed.count() as usize / among);
    if let Some(home) = home.filter(|&home| home != rustix::thread::sched_getcpu()) {
        // If the kernel refuses, the thread merely stays where it is.
        let _ = rustix::thread::sched_setaffinity(None, &mask_of(&[home]));
        let _ = rustix::thread::sched_setaffinity(None, &allowed);
    }
}

fn group_by_core(cpus: &[usize], read: impl Fn(usize, &str) -> Option<String>) -> Vec<Vec<usize>> {
    // Each file lists all members of a package or core, so one read names the group for all of them.
    let group_of = |known: &mut BTreeMap<usize, usize>, cpu, name| {
        if !known.contains_key(&cpu) {
            let members = read(cpu, name).and_then(|text| parse_cpu_list(&text)).unwrap_or_default();
            known.extend(members.into_iter().map(|member| (member, cpu)));
        }
        *known.entry(cpu).or_insert(cpu)
    };
    let (mut package_of, mut core_of) = (BTreeMap::new(), BTreeMap::new());
    let mut cores = BTreeMap::<_, Vec<usize>>::new();
    for &cpu in cpus {
        let package = group_of(&mut package_of, cpu, "core_siblings_list");
        cores.entry((package, group_of(&mut core_of, cpu, "thread_siblings_list"))).or_default().push(cpu);
    }
    cores.into_values().collect()
}

/// Reads the kernel's list format, such as `0-3,8`.
pub(crate) fn parse_cpu_list(text: &str) -> Option<Vec<usize>> {
    let mut cpus = Vec::new();
    for range in text.trim().split(',') {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        cpus.extend(first.parse::<usize>().ok()?..=last.parse().ok()?);
    }
    Some(cpus)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cpu_lists() {
        assert_eq!(parse_cpu_list("0-2,8\n"), Some(vec![0, 1, 2, 8]));
        assert_eq!(parse_cpu_list("\n"), None);
    }

    #[test]
    fn interleaved_packages_with_two_threads_a_core() {
        let read = |cpu: usize, name: &str| match name {
            "core_siblings_list" => Some(["0,2,4,6", "1,3,5,7"][cpu % 2].to_string()),
            _ => Some(format!("{},{}", cpu % 4, cpu % 4 + 4)),
        };
        assert_eq!(group_by_core(&[0, 1, 2, 3, 4, 5, 6, 7], read), [[0, 4], [2, 6], [1, 5], [3, 7]]);
        assert_eq!(group_by_core(&[1, 4, 5], read), [vec![1, 5], vec![4]]);
    }

    #[test]
    fn without_sysfs_each_processor_is_a_core() {
        assert_eq!(group_by_core(&[2, 3], |_, _| None), [[2], [3]]);
    }
}
