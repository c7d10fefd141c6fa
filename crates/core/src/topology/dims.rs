//! `MPI_Dims_create`.

use crate::ensure;
use crate::error::Result;

/// Replaces the zeros in `dims`, largest first, so that the largest and the smallest differ least. Among such splits it
/// takes the one whose small sizes are largest.
pub fn fill_dims(nodes: i32, dims: &mut [i32]) -> Result<()> {
    ensure!(nodes > 0, Arg, "nnodes is {nodes}: it must be positive");
    let mut rest = nodes;
    for (nth, &len) in dims.iter().enumerate().filter(|&(_, &len)| len != 0) {
        ensure!(len > 0, Dims, "dims[{nth}] is {len}: it cannot be negative");
        ensure!(rest % len == 0, Dims, "nnodes is {nodes}: it is no multiple of the sizes in dims");
        rest /= len;
    }
    let open = dims.iter().filter(|&&len| len == 0).count();
    ensure!(open > 0 || rest == 1, Dims, "nnodes is {nodes}, but the sizes in dims multiply to {}", nodes / rest);
    let mut sizes = best_split(rest as u64, open).into_iter();
    dims.iter_mut().filter(|len| **len == 0).for_each(|len| *len = sizes.next().unwrap_or(1) as i32);
    Ok(())
}

/// Trailing ones may be left out.
fn best_split(product: u64, parts: usize) -> Vec<u64> {
    let primes = prime_factors(product);
    if parts >= primes.len() {
        return primes;
    }
    let mut search = Search { divisors: divisors(&primes), primes, parts, best: Vec::new(), best_spread: u64::MAX };
    search.extend(&mut Vec::new(), product);
    search.best
}

/// Largest first, with repeats.
fn prime_factors(mut number: u64) -> Vec<u64> {
    let (mut primes, mut factor) = (Vec::new(), 2);
    while number > 1 {
        if factor * factor > number {
            factor = number;
        }
        while number.is_multiple_of(factor) {
            primes.insert(0, factor);
            number /= factor;
        }
        factor += 1;
    }
    primes
}

fn divisors(primes: &[u64]) -> Vec<u64> {
    let mut divisors = vec![1];
    for run in primes.chunk_by(|a, b| a == b) {
        let multiples = |divisor| (0..=run.len() as u32).map(move |power| divisor * run[0].pow(power));
        divisors = divisors.into_iter().flat_map(multiples).collect();
    }
    divisors.sort_unstable();
    divisors
}

struct Search {
    primes: Vec<u64>,
    divisors: Vec<u64>,
    parts: usize,
    best: Vec<u64>,
    best_spread: u64,
}

impl Search {
    /// Tries every way to go on from the sizes `chosen` that can beat the best so far.
    fn extend(&mut self, chosen: &mut Vec<u64>, rest: u64) {
        let left = (self.parts - chosen.len()) as u32;
        if left == 0 {
            let spread = chosen[0] - chosen[self.parts - 1];
            if spread < self.best_spread
                || (spread == self.best_spread && chosen.iter().rev().gt(self.best.iter().rev()))
            {
                (self.best, self.best_spread) = (chosen.clone(), spread);
            }
            return;
        }
        let largest_prime = self.primes.iter().copied().find(|&prime| rest.is_multiple_of(prime)).unwrap_or(1);
        let least = self.divisors.partition_point(|&size| size < largest_prime || size.saturating_pow(left) < rest);
        for nth in least..self.divisors.len() {
            let size = self.divisors[nth];
            // To do as well, no size may be below this.
            let floor = chosen.first().unwrap_or(&size).saturating_sub(self.best_spread).max(1);
            let is_too_large = floor.saturating_pow(left - 1).saturating_mul(size) > rest;
            if is_too_large || chosen.last().is_some_and(|&previous| size > previous) {
                break;
            }
            if size >= floor && rest.is_multiple_of(size) {
                chosen.push(size);
                self.extend(chosen, rest / size);
                chosen.pop();
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn every_split(product: i32, parts: usize, most: i32) -> Vec<Vec<i32>> {
        if parts == 0 {
            return if product == 1 { vec![vec![]] } else { vec![] };
        }
        let starting = |size| {
            every_split(product / size, parts - 1, size).into_iter().map(move |rest| [vec![size], rest].concat())
        };
        (1..=most.min(product)).filter(|size| product % size == 0).flat_map(starting).collect()
    }

    #[test]
    fn agrees_with_trying_every_split() {
        for (nodes, parts) in (1..=1100).flat_map(|nodes| (1..=6).map(move |parts| (nodes, parts))) {
            let mut dims = vec![0; parts];
            fill_dims(nodes, &mut dims).unwrap();
            let best = every_split(nodes, parts, nodes).into_iter().min_by_key(|split| {
                (split[0] - split[parts - 1], split.iter().rev().map(|size| -size).collect::<Vec<_>>())
            });
            assert_eq!(Some(dims), best);
        }
    }

    #[test]
    fn splits_the_hardest_sizes() {
        for nodes in [i32::MAX, 1 << 30, 2_095_133_040, 1_396_755_360, 1_990_656_000, 3 << 29] {
            for parts in 1..40 {
                let mut dims = vec![0; parts];
                fill_dims(nodes, &mut dims).unwrap();
                assert!(dims.iter().product::<i32>() == nodes && dims.iter().rev().is_sorted());
            }
        }
    }
}
