//! Which processors each rank may run on.

use ferry_os::topology;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Binding {
    /// An equal share of the cores each, so that a rank's threads have room; none if there are too few.
    #[default]
    Share,
    Core,
    Thread,
    None,
}

/// The processors of each rank on this machine, or nothing if the ranks are not bound.
pub fn place(binding: Binding, ranks: usize) -> Vec<Vec<usize>> {
    let cpus = topology::allowed_cpus();
    let could_share = (2..=cpus.len()).contains(&ranks);
    if cpus.is_empty() || binding == Binding::None || (binding == Binding::Share && !could_share) {
        return Vec::new();
    }
    assign(binding, ranks, &topology::physical_cores(&cpus))
}

fn assign(binding: Binding, ranks: usize, cores: &[Vec<usize>]) -> Vec<Vec<usize>> {
    let threads: Vec<_> = cores.iter().flatten().map(|&cpu| vec![cpu]).collect();
    let in_turn = |units: &[Vec<usize>]| units.iter().cycle().take(ranks).cloned().collect();
    let shares = |units: &[Vec<usize>]| {
        let start = |rank| rank * units.len() / ranks;
        (0..ranks).map(|rank| units[start(rank)..start(rank + 1)].concat()).collect()
    };
    match binding {
        Binding::Share if ranks <= cores.len() => shares(cores),
        Binding::Share if ranks <= threads.len() => shares(&threads),
        Binding::Share | Binding::None => Vec::new(),
        Binding::Core => in_turn(cores),
        Binding::Thread => in_turn(&threads),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn on_three_cores(binding: Binding, ranks: usize) -> Vec<Vec<usize>> {
        assign(binding, ranks, &[vec![0, 3], vec![1, 4], vec![2, 5]])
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
}
