//! Which processors this process really runs on.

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

/// Reads the kernel's list format, such as `0-3,8`.
pub fn parse_cpu_list(text: &str) -> Option<Vec<usize>> {
    let mut cpus = Vec::new();
    for range in text.trim().split(',') {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        cpus.extend(first.parse::<usize>().ok()?..=last.parse().ok()?);
    }
    Some(cpus)
}

/// Writes that format.
pub fn cpu_list(cpus: &[usize]) -> String {
    let mut cpus = cpus.to_vec();
    cpus.sort_unstable();
    let range = |run: &[usize]| match run {
        [first, .., last] => format!("{first}-{last}"),
        _ => run[0].to_string(),
    };
    cpus.chunk_by(|cpu, next| cpu + 1 == *next).map(range).collect::<Vec<_>>().join(",")
}

/// For the PCI device at this address. None where the kernel does not tell.
pub fn cpus_next_to(device: &str) -> Vec<usize> {
    let list = std::fs::read_to_string(format!("/sys/bus/pci/devices/{device}/local_cpulist")).unwrap_or_default();
    parse_cpu_list(list.trim()).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cpu_lists() {
        assert_eq!(parse_cpu_list("0-2,8\n"), Some(vec![0, 1, 2, 8]));
        assert_eq!(parse_cpu_list("\n"), None);
        assert_eq!(cpu_list(&[8, 0, 1, 2]), "0-2,8");
    }
}
