//! Which processors each rank may run on.

use std::io::Write;

use ferry_os::hardware::{self, Resource};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Binding {
    /// An equal share of the cores each, so that a rank's threads have room; none if there are too few.
    #[default]
    Share,
    Core,
    Thread,
    /// All processors of a package, a NUMA node or a cache.
    Around(Resource),
    None,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Placement {
    pub binding: Binding,
    /// How many cores, or whatever else it is bound to, each rank gets.
    pub width: Option<usize>,
    /// Whether a width with no binding counts hardware threads.
    pub counts_threads: bool,
    pub is_reported: bool,
}

impl Placement {
    /// The processors of each rank on this machine, or nothing if the ranks are not bound.
    pub fn place(self, ranks: usize) -> Vec<Vec<usize>> {
        let (binding, cpus) = (self.settled_binding(), hardware::allowed_cpus());
        let could_share = (2..=cpus.len()).contains(&ranks);
        let units = match binding {
            _ if cpus.is_empty() => return Vec::new(),
            Binding::Share if !could_share => return Vec::new(),
            Binding::None => return Vec::new(),
            Binding::Around(resource) => resource.group(&cpus),
            _ => hardware::physical_cores(&cpus),
        };
        assign(binding, self.width.unwrap_or(1), ranks, &units)
    }

    fn settled_binding(self) -> Binding {
        match (self.binding, self.width) {
            (Binding::Share, Some(_)) if self.counts_threads => Binding::Thread,
            (Binding::Share, Some(_)) => Binding::Core,
            (binding, _) => binding,
        }
    }

    pub fn report(self, ranks: &[usize], placed: &[Vec<usize>], host: &str) {
        for (slot, rank) in ranks.iter().enumerate().filter(|_| self.is_reported) {
            let state = placed.get(slot).map_or("not bound".into(), |cpus| format!("bound to processors {cpus:?}"));
            let _ = std::io::stderr().write_all(format!("mpiexec: rank {rank} on {host} is {state}\n").as_bytes());
        }
    }
}

fn assign(binding: Binding, width: usize, ranks: usize, cores: &[Vec<usize>]) -> Vec<Vec<usize>> {
    let threads: Vec<_> = cores.iter().flatten().map(|&cpu| vec![cpu]).collect();
    let in_turn = |units: &[Vec<usize>]| {
        let width = width.min(units.len());
        let of_rank = |rank| (0..width).flat_map(|nth| &units[(rank * width + nth) % units.len()]).copied().collect();
        (0..ranks).map(of_rank).collect()
    };
    let shares = |units: &[Vec<usize>]| {
        let start = |rank| rank * units.len() / ranks;
        (0..ranks).map(|rank| units[start(rank)..start(rank + 1)].concat()).collect()
    };
    match binding {
        Binding::Share if ranks <= cores.len() => shares(cores),
        Binding::Share if ranks <= threads.len() => shares(&threads),
        Binding::Share | Binding::None => Vec::new(),
        Binding::Core | Binding::Around(_) => in_turn(cores),
        Binding::Thread => in_turn(&threads),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn on_three_cores(binding: Binding, ranks: usize) -> Vec<Vec<usize>> {
        assign(binding, 1, ranks, &[vec![0, 3], vec![1, 4], vec![2, 5]])
    }

    #[test]
    fn shares_are_whole_cores_while_those_suffice() {
        assert_eq!(on_three_cores(Binding::Share, 2), [vec![0, 3], vec![1, 4, 2, 5]]);
        assert_eq!(on_three_cores(Binding::Share, 3), [[0, 3], [1, 4], [2, 5]]);
        assert_eq!(on_three_cores(Binding::Share, 6), [[0], [3], [1], [4], [2], [5]]);
        assert!(on_three_cores(Binding::Share, 7).is_empty());
    }

    #[test]
    fn an_explicit_binding_wraps_around() {
        assert_eq!(on_three_cores(Binding::Core, 4), [[0, 3], [1, 4], [2, 5], [0, 3]]);
        assert_eq!(on_three_cores(Binding::Thread, 2), [[0], [3]]);
    }

    #[test]
    fn a_wide_rank_gets_neighbouring_cores_and_at_most_all() {
        let cores = [vec![0], vec![1], vec![2], vec![3]];
        assert_eq!(assign(Binding::Core, 2, 3, &cores), [[0, 1], [2, 3], [0, 1]]);
        assert_eq!(assign(Binding::Core, 9, 1, &cores), [[0, 1, 2, 3]]);
    }
}
