//! The machines that jobs are simulated on, and what their work is modelled to cost.
//!
//! Each rank has a clock. Contention is left out, but for readers of one cache line and the traffic of one adapter.

use std::collections::BTreeSet;

use crate::collective::Place;

// `bench/machine.c` measures what two cores can show. docs/collectives.md says which these are.

/// Nanoseconds for a cache line to reach a core: in its L3 group, in its NUMA node, in its socket, in the other socket.
/// A flag takes two trips: to its writer, and back.
const LINE: [f64; 4] = [23.0, 105.0, 125.0, 220.0];
/// Nanoseconds a byte to copy or combine data from that far.
const FETCH: [f64; 4] = [0.013, 0.029, 0.04, 0.06];
/// The same for a rank's own data.
const COPY: f64 = 0.0085;
/// So many misses of one core overlap.
const MISSES: f64 = 11.0;
/// For each L3 group that fetches the same line.
const QUEUEING: f64 = 10.0;
/// The software's part of a step: on each side of a message, and for a post.
const MESSAGE: f64 = 70.0;
const POST: f64 = 32.0;
/// A link of 100 Gbit/s.
const NETWORK_HOP: f64 = 1500.0;
const NETWORK_BYTE: f64 = 0.08;
/// So much of a post comes with its flag.
const BESIDE_FLAG: usize = 40;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Mapping {
    /// Ranks fill one core after another.
    Packed,
    /// They are dealt over hosts, and over the NUMA nodes of each.
    Dealt,
    Random(u64),
}

/// Each part by its number of cores.
#[derive(Clone, Copy, Debug)]
pub struct Machine {
    pub l3: usize,
    pub numa: usize,
    pub socket: usize,
    pub host: usize,
    pub hosts: usize,
    pub mapping: Mapping,
}

impl Machine {
    /// Two sockets of four NUMA nodes, with eight cores to an L3 cache.
    pub fn large(cores: usize, hosts: usize) -> Self {
        Self { l3: 8, numa: cores / 8, socket: cores / 2, host: cores, hosts, mapping: Mapping::Packed }
    }

    pub fn cores(self) -> usize {
        self.host * self.hosts
    }

    /// For each rank of a job that may leave cores free.
    pub fn cores_of_ranks(self) -> Vec<usize> {
        let mut cores = Vec::from_iter(0..self.cores());
        match self.mapping {
            Mapping::Packed => {}
            Mapping::Dealt => cores.sort_by_key(|core| (core % self.host % self.numa, core % self.host)),
            Mapping::Random(seed) => fastrand::Rng::with_seed(seed).shuffle(&mut cores),
        }
        cores
    }

    pub fn place(self, core: usize) -> Place {
        [self.socket, self.numa, self.l3].map(|cores| (core % self.host / cores) as u32)
    }
}

#[derive(Debug, Default)]
pub struct Costs {
    pub nanoseconds: f64,
    /// The most ranks of which any one rank read a post.
    pub most_read: usize,
    pub between_numa_nodes: usize,
    pub between_hosts: usize,
}

pub struct Meter {
    machine: Machine,
    cores: Vec<usize>,
    clocks: Vec<f64>,
    read: Vec<BTreeSet<usize>>,
    /// Bytes, out and in.
    adapters: Vec<[usize; 2]>,
    between_numa_nodes: usize,
}

impl Meter {
    pub fn new(machine: Machine, size: usize) -> Self {
        let (clocks, read, adapters) = (vec![0.0; size], vec![BTreeSet::new(); size], vec![[0; 2]; machine.hosts]);
        Self { machine, cores: machine.cores_of_ranks(), clocks, read, adapters, between_numa_nodes: 0 }
    }

    /// An index into [`LINE`], or `None` across the network.
    fn distance(&self, one: usize, other: usize) -> Option<usize> {
        let Machine { l3, numa, socket, host, .. } = self.machine;
        let [one, other] = [one, other].map(|rank| self.cores[rank]);
        let shares = |cores: usize| one % host / cores == other % host / cores;
        (one / host == other / host).then(|| [l3, numa, socket, host].into_iter().position(shares).unwrap())
    }

    fn fetch(&mut self, reader: usize, distance: usize, len: usize) {
        self.between_numa_nodes += if distance > 1 { len } else { 0 };
        let miss = if len > BESIDE_FLAG { LINE[distance] / MISSES } else { 0.0 };
        self.clocks[reader] += miss + len as f64 * FETCH[distance];
    }

    /// Returns when the message starts to leave.
    pub fn send(&mut self, from: usize, len: usize) -> f64 {
        let start = self.clocks[from] + MESSAGE;
        self.clocks[from] = start + len as f64 * COPY;
        start
    }

    pub fn receive(&mut self, from: usize, to: usize, sent_at: f64, len: usize) {
        let distance = self.distance(from, to);
        let arrival = sent_at + distance.map_or(NETWORK_HOP + len as f64 * NETWORK_BYTE, |it| 2.0 * LINE[it]);
        let miss = distance.map_or(0.0, |distance| LINE[distance] / MISSES);
        self.clocks[to] = arrival.max(self.clocks[to] + miss) + MESSAGE;
        match distance {
            Some(distance) => self.fetch(to, distance, len),
            None => [from, to].into_iter().enumerate().for_each(|(side, rank)| {
                self.adapters[self.cores[rank] / self.machine.host][side] += len;
            }),
        }
    }

    /// Returns when the post is out, after the queue of its readers.
    pub fn post(&mut self, writer: usize, len: usize, readers: usize) -> f64 {
        self.clocks[writer] += POST + len as f64 * COPY;
        self.clocks[writer] + (readers.max(1) - 1).min(self.machine.host / self.machine.l3 - 1) as f64 * QUEUEING
    }

    /// For flags that are polled together, each with its writer and the time of its post.
    pub fn see(&mut self, reader: usize, posts: &[(usize, f64)]) {
        let line = |writer| LINE[self.distance(writer, reader).expect("boards are within a host")];
        let latest = posts.iter().map(|&(writer, time)| time + 2.0 * line(writer)).fold(0.0, f64::max);
        let misses: f64 = posts.iter().map(|&(writer, _)| line(writer) / MISSES).sum();
        self.clocks[reader] = self.clocks[reader].max(latest) + misses;
        self.read[reader].extend(posts.iter().map(|&(writer, _)| writer));
    }

    pub fn read(&mut self, reader: usize, writer: usize, len: usize) {
        self.fetch(reader, self.distance(writer, reader).expect("boards are within a host"), len);
    }

    pub fn costs(&self) -> Costs {
        let busiest = self.adapters.iter().flatten().max().map_or(0.0, |&bytes| bytes as f64 * NETWORK_BYTE);
        Costs {
            nanoseconds: self.clocks.iter().copied().fold(busiest, f64::max),
            most_read: self.read.iter().map(BTreeSet::len).max().unwrap_or(0),
            between_numa_nodes: self.between_numa_nodes,
            between_hosts: self.adapters.iter().map(|[sent, _]| sent).sum(),
        }
    }
}
