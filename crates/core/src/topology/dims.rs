//! `MPI_Dims_create`.

use smallvec::SmallVec;

use crate::ensure;
use crate::error::Result;

type Sizes = SmallVec<[u32; 12]>;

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
    let mut sizes = best_split(rest as u32, open).into_iter();
    dims.iter_mut().filter(|len| **len == 0).for_each(|len| *len = sizes.next().unwrap_or(1) as i32);
    Ok(())
}

/// Trailing ones may be left out.
fn best_split(product: u32, parts: usize) -> Sizes {
    let primes = prime_factors(product);
    if parts >= primes.len() {
        return primes;
    }
    let mut search = Search { primes, chosen: Sizes::from_elem(0, parts), best: Sizes::new(), best_spread: u32::MAX };
    search.extend(0, product);
    search.best
}

/// Largest first, with repeats.
fn prime_factors(mut number: u32) -> Sizes {
    let (mut primes, mut factor) = (Sizes::new(), 2);
    while number > 1 {
        if factor * factor > number {
            factor = number;
        }
        while number.is_multiple_of(factor) {
            primes.push(factor);
            number /= factor;
        }
        factor += 1;
    }
    primes.reverse();
    primes
}

/// The least size of which so many multiply to `product` or more.
fn root(product: u32, parts: u32) -> u32 {
    let raise = |below: u32, bit: u32| {
        if (below | 1 << bit).saturating_pow(parts) < product { below | 1 << bit } else { below }
    };
    (0..=product.ilog2() / parts).rev().fold(0, raise) + 1
}

struct Search {
    primes: Sizes,
    chosen: Sizes,
    best: Sizes,
    best_spread: u32,
}

impl Search {
    /// Tries every way to go on from the first `done` sizes that can beat the best so far.
    fn extend(&mut self, done: usize, rest: u32) {
        let left = (self.chosen.len() - done) as u32;
        if left == 1 {
            self.chosen[done] = rest;
            let spread = self.chosen[0] - rest;
            let is_evener = || self.chosen.iter().rev().gt(self.best.iter().rev());
            if spread < self.best_spread || spread == self.best_spread && is_evener() {
                (self.best, self.best_spread) = (Sizes::from_slice(&self.chosen), spread);
            }
            return;
        }
        let largest_prime = self.primes.iter().copied().find(|&prime| rest.is_multiple_of(prime)).unwrap_or(1);
        for size in largest_prime.max(root(rest, left))..=self.chosen[..done].last().copied().unwrap_or(rest) {
            self.chosen[done] = size;
            // To do as well, no size may be below this.
            let floor = self.chosen[0].saturating_sub(self.best_spread).max(1);
            if floor.saturating_pow(left - 1).saturating_mul(size) > rest {
                break;
            }
            if rest.is_multiple_of(size) {
                self.extend(done + 1, rest / size);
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
