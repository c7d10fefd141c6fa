//! Which ranks share a host, in the form of `PMI_process_mapping`. Its size does not grow with a regular job's.

use std::collections::HashMap;
use std::fmt;
use std::hash::Hash;

use serde::{Deserialize, Serialize};

/// `per_host` consecutive ranks on each of `hosts` consecutive hosts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct Block {
    first_rank: usize,
    first_host: usize,
    hosts: usize,
    per_host: usize,
}

impl Block {
    fn end(&self) -> usize {
        self.first_rank + self.hosts * self.per_host
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Layout {
    size: usize,
    /// Never empty. They repeat until all ranks are placed.
    blocks: Vec<Block>,
}

impl Layout {
    pub fn one_host(size: usize) -> Self {
        Self { size, blocks: vec![Block { first_rank: 0, first_host: 0, hosts: 1, per_host: size.max(1) }] }
    }

    /// From each rank's host. Hosts are numbered in the order of their first ranks.
    pub fn of<T: Eq + Hash>(hosts: impl IntoIterator<Item = T>) -> Self {
        let mut numbers = HashMap::new();
        let number = |host| {
            let next = numbers.len();
            *numbers.entry(host).or_insert(next)
        };
        let hosts: Vec<usize> = hosts.into_iter().map(number).collect();
        let mut layout = Self { size: hosts.len(), blocks: Vec::new() };
        for run in hosts.chunk_by(usize::eq) {
            let first_rank = layout.blocks.last().map_or(0, Block::end);
            match layout.blocks.last_mut() {
                Some(last) if (last.first_host + last.hosts, last.per_host) == (run[0], run.len()) => last.hosts += 1,
                Some(_) if hosts[first_rank..] == hosts[..hosts.len() - first_rank] => break,
                _ => layout.blocks.push(Block { first_rank, first_host: run[0], hosts: 1, per_host: run.len() }),
            }
        }
        if hosts.is_empty() { Self::one_host(0) } else { layout }
    }

    /// Reads a text such as `(vector,(0,4,8),(4,1,2))`.
    pub fn parse(text: &str, size: usize) -> Option<Self> {
        let mut blocks: Vec<Block> = Vec::new();
        for triple in text.trim().strip_prefix("(vector,(")?.strip_suffix("))")?.split("),(") {
            let number = |word: &str| usize::try_from(word.trim().parse::<i32>().ok()?).ok();
            let [first_host, hosts @ (1..), per_host @ (1..)] =
                triple.split(',').map(number).collect::<Option<Vec<_>>>()?[..]
            else {
                return None;
            };
            let first_rank = blocks.last().map_or(0, Block::end);
            if first_rank < size {
                blocks.push(Block { first_rank, first_host, hosts, per_host });
            }
        }
        (!blocks.is_empty()).then_some(Self { size, blocks })
    }

    pub fn size(&self) -> usize {
        self.size
    }

    pub fn host_of(&self, rank: usize) -> usize {
        let rank = rank % self.blocks[self.blocks.len() - 1].end();
        let block = &self.blocks[self.blocks.partition_point(|block| block.end() <= rank)];
        block.first_host + (rank - block.first_rank) / block.per_host
    }

    /// In rising order.
    pub fn ranks_on(&self, host: usize) -> Vec<usize> {
        let holds_host = |block: &&Block| (block.first_host..block.first_host + block.hosts).contains(&host);
        let run = |block: &Block| (block.first_rank + (host - block.first_host) * block.per_host, block.per_host);
        let runs: Vec<_> = self.blocks.iter().filter(holds_host).map(run).collect();
        let rounds = (0..self.size).step_by(self.blocks[self.blocks.len() - 1].end());
        let starts = rounds.flat_map(|round| runs.iter().map(move |&(first, count)| (round + first, count)));
        starts.flat_map(|(first, count)| first..self.size.min(first + count)).collect()
    }
}

impl fmt::Display for Layout {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "(vector")?;
        for Block { first_host, hosts, per_host, .. } in &self.blocks {
            write!(out, ",({first_host},{hosts},{per_host})")?;
        }
        write!(out, ")")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_mapping_survives_its_text() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let pattern: Vec<_> = (0..random.usize(1..9)).map(|_| random.usize(..4)).collect();
            let hosts: Vec<_> = pattern.iter().cycle().take(random.usize(1..30)).collect();
            let layout = Layout::parse(&Layout::of(&hosts).to_string(), hosts.len()).unwrap();
            for rank in 0..hosts.len() {
                let neighbours: Vec<_> = (0..hosts.len()).filter(|&other| hosts[other] == hosts[rank]).collect();
                assert_eq!(layout.ranks_on(layout.host_of(rank)), neighbours, "{hosts:?} as {layout}");
            }
        }
    }

    #[test]
    fn a_regular_job_of_any_size_takes_one_block() {
        assert_eq!(Layout::of((0..100_000).map(|rank| rank / 100)).to_string(), "(vector,(0,1000,100))");
        assert_eq!(Layout::of((0..100_001).map(|rank| rank % 1000)).to_string(), "(vector,(0,1000,1))");
    }
}
