//! Where a team's ranks run: on which hosts, and where on this one.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::host::{Place, Site};

/// One member's view.
pub struct Placement {
    /// `None` on one host.
    pub hosts: Option<Hosts>,
    pub site: Site,
}

/// The same on all members. Hosts are numbered in the order of their lowest ranks.
#[derive(Clone)]
pub struct Hosts {
    /// The ranks, host by host, and each rank's position among them. Both are empty where that is rank order.
    order: std::sync::Arc<[u32]>,
    positions: std::sync::Arc<[u32]>,
    /// Each host's first position, and then the size.
    starts: Vec<usize>,
}

impl Hosts {
    pub fn new(size: usize, host_of: impl Fn(usize) -> usize) -> Self {
        let mut numbers = FxHashMap::default();
        let mut number = |rank| {
            let next = numbers.len();
            *numbers.entry(host_of(rank)).or_insert(next)
        };
        let hosts: Vec<_> = (0..size).map(&mut number).collect();
        let mut counts = vec![0; numbers.len()];
        hosts.iter().for_each(|&host| counts[host] += 1);
        let mut order: Vec<u32> = (0..if hosts.is_sorted() { 0 } else { size as u32 }).collect();
        order.sort_by_key(|&rank| hosts[rank as usize]);
        let mut positions = vec![0; order.len()];
        order.iter().zip(0..).for_each(|(&rank, position)| positions[rank as usize] = position);
        Self { order: order.into(), positions: positions.into(), starts: super::blocks::starts(counts.into_iter()) }
    }

    pub(super) fn size(&self) -> usize {
        self.starts[self.count()]
    }

    pub(super) fn count(&self) -> usize {
        self.starts.len() - 1
    }

    /// Each host's ranks are consecutive, so that combining host by host keeps rank order.
    pub(super) fn keep_rank_order(&self) -> bool {
        self.order.is_empty()
    }

    pub(super) fn rank_at(&self, position: usize) -> usize {
        self.order.get(position).map_or(position, |&rank| rank as usize)
    }

    pub(super) fn position_of(&self, rank: usize) -> usize {
        self.positions.get(rank).map_or(rank, |&position| position as usize)
    }

    pub(super) fn host_of(&self, rank: usize) -> usize {
        let position = self.position_of(rank);
        self.starts.partition_point(|&start| start <= position) - 1
    }

    pub(super) fn positions_on(&self, host: usize) -> Range<usize> {
        self.starts[host]..self.starts[host + 1]
    }

    /// Those on the same host, this one included, in rising order.
    pub fn neighbors(&self, rank: usize) -> impl Iterator<Item = usize> {
        self.positions_on(self.host_of(rank)).map(|position| self.rank_at(position))
    }
}

impl Placement {
    /// `places` are those of [`Hosts::neighbors`], and the same on all of them, as are the two flags.
    pub fn new(rank: usize, hosts: Hosts, places: &[Place], is_crowded: bool, shares_memory: bool) -> Self {
        let local_rank = hosts.position_of(rank) - hosts.positions_on(hosts.host_of(rank)).start;
        let site = Site::new(local_rank, places, is_crowded, shares_memory);
        Self { hosts: (hosts.count() > 1).then_some(hosts), site }
    }

    /// The rank of a member of the site, for the member with `own_rank`.
    pub fn rank_of(&self, own_rank: usize, member: usize) -> usize {
        let local = self.site.rank_of(member);
        self.hosts
            .as_ref()
            .map_or(local, |hosts| hosts.rank_at(hosts.positions_on(hosts.host_of(own_rank)).start + local))
    }
}
