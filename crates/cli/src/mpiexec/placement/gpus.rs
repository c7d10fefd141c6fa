//! Which GPUs each of a host's ranks sees.

use std::ffi::OsStr;
use std::os::unix::process::CommandExt;
use std::process::Command;

use ferry_os::topology::parse_cpu_list;

use super::Cpus;
use crate::mpiexec::program::Variables;

pub const VISIBLE: &str = "CUDA_VISIBLE_DEVICES";
/// With that, these decide which devices a rank would see, and in which order.
const DECIDING: [&str; 3] = [VISIBLE, "CUDA_DEVICE_ORDER", "LD_LIBRARY_PATH"];

/// The value of [`VISIBLE`] for each rank. `variables` are those that the ranks would get otherwise.
pub fn deal_out(each: usize, placed: &[Cpus], variables: &Variables) -> Result<Vec<String>, String> {
    let gpus = if each == 0 { Vec::new() } else { survey(variables)? };
    if gpus.len() < each {
        return Err(format!("there are only {}", gpus.len()));
    }
    // The driver numbers the devices by their places in this list.
    let listed = variables.get(OsStr::new(VISIBLE)).map(|list| list.to_string_lossy()).unwrap_or_default();
    let name = |gpu: usize| listed.split_terminator(',').nth(gpu).map_or(gpu.to_string(), |name| name.trim().into());
    Ok(nearest(each, placed, &gpus)
        .into_iter()
        .map(|own| own.into_iter().map(name).collect::<Vec<_>>().join(","))
        .collect())
}

/// The processors next to each device. Another process asks the driver, which would leave its threads in this one.
fn survey(variables: &Variables) -> Result<Vec<Cpus>, String> {
    let mut command = Command::new("/proc/self/exe");
    command.arg0("ferry").args(["info", "--gpus"]);
    for name in DECIDING {
        match variables.get(OsStr::new(name)) {
            Some(value) => command.env(name, value),
            None => command.env_remove(name),
        };
    }
    let output = command.output().map_err(|cause| format!("they cannot be listed: {cause}"))?;
    if !output.status.success() {
        return Err(String::from_utf8_lossy(&output.stderr).trim().trim_start_matches("ferry: ").into());
    }
    let cpus_of = |line: &str| line.split('\t').nth(1).and_then(parse_cpu_list).unwrap_or_default();
    Ok(String::from_utf8_lossy(&output.stdout).lines().map(cpus_of).collect())
}

/// Ranks first take devices next to them, up to an even share of each. Those still short then take the least used.
fn nearest(each: usize, placed: &[Cpus], gpus: &[Cpus]) -> Vec<Vec<usize>> {
    let (mut dealt, mut uses) = (vec![Vec::new(); placed.len()], vec![0; gpus.len()]);
    let share = (placed.len() * each).div_ceil(gpus.len().max(1));
    for takes_any in [false, true] {
        for (own, cpus) in dealt.iter_mut().zip(placed) {
            let is_near = |gpu: usize| 2 * cpus.iter().filter(|cpu| gpus[gpu].contains(cpu)).count() > cpus.len();
            while own.len() < each {
                let is_open = |&gpu: &usize| !own.contains(&gpu) && (takes_any || uses[gpu] < share && is_near(gpu));
                let Some(gpu) = (0..gpus.len()).filter(is_open).min_by_key(|&gpu| uses[gpu]) else { break };
                own.push(gpu);
                uses[gpu] += 1;
            }
        }
    }
    dealt
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranks_get_near_devices_in_even_shares() {
        let crossed = [vec![4, 5, 6, 7], vec![4, 5, 6, 7], vec![0, 1, 2, 3], vec![0, 1, 2, 3]];
        let on =
            |each, cpus: &[usize]| nearest(each, &Vec::from_iter(cpus.iter().map(|&cpu| vec![cpu])), &crossed).concat();
        assert_eq!(on(1, &[0, 2, 4, 6]), [2, 3, 0, 1]);
        assert_eq!(on(1, &[0, 1, 2, 3, 4, 5, 6, 7]), [2, 3, 2, 3, 0, 1, 0, 1]);
        assert_eq!(on(1, &[0, 1, 2, 4]), [2, 3, 1, 0]);
        assert_eq!(on(3, &[0]), [2, 3, 0]);
        assert_eq!(nearest(2, &[vec![], vec![], vec![]], &crossed), [[0, 1], [2, 3], [0, 1]]);
    }
}
