//! The slots of the job's hosts that its own ranks leave spare, and the spawned jobs that run in them. No I/O.

use std::collections::BTreeMap;

use super::news::SpawnedJob;

#[derive(Clone, Debug, PartialEq)]
pub struct Host {
    pub name: String,
    pub slots: usize,
    /// Those that the job's own ranks leave.
    pub spare: usize,
}

/// The numbers of hosts, one for each rank.
type Booking = Vec<usize>;

pub struct Slots {
    hosts: Vec<Host>,
    /// How many spawned ranks each host has.
    busy: Vec<usize>,
    /// By the rank that is about to have a launcher started.
    promised: BTreeMap<usize, Booking>,
    taken: BTreeMap<SpawnedJob, Booking>,
}

impl Slots {
    pub fn new(hosts: Vec<Host>) -> Self {
        Self { busy: vec![0; hosts.len()], hosts, promised: BTreeMap::new(), taken: BTreeMap::new() }
    }

    /// Gives the hosts of the new ranks, and the slots that then stay free, as lists that [`read_list`] takes.
    ///
    /// Free slots come first, then those of other spawned jobs, which may be about to end, and last the job's own.
    /// Where the job has no spare slot at all, it chooses nothing.
    pub fn promise(&mut self, rank: usize, count: usize) -> [String; 2] {
        let unused = self.promised.remove(&rank);
        self.free(unused);
        let mut booking = Booking::new();
        let spare: usize = self.hosts.iter().map(|host| host.spare).sum();
        for _ in 0..count.min(spare) {
            let rounds = |host: usize| Some((self.busy[host].checked_div(self.hosts[host].spare)?, host));
            let Some((_, host)) = (0..self.hosts.len()).filter_map(rounds).min() else { break };
            self.busy[host] += 1;
            booking.push(host);
        }
        let all_slots =
            self.hosts.iter().enumerate().flat_map(|(number, host)| std::iter::repeat_n(number, host.slots));
        let mut placed: Vec<_> =
            booking.iter().copied().chain(all_slots.cycle()).take(if spare > 0 { count } else { 0 }).collect();
        placed.sort();
        self.promised.insert(rank, booking);
        let runs = placed.chunk_by(usize::eq).map(|run| (run[0], run.len()));
        let free = self.hosts.iter().zip(&self.busy).map(|(host, &busy)| host.spare.saturating_sub(busy)).enumerate();
        [self.list(runs), self.list(free)]
    }

    fn list(&self, counts: impl Iterator<Item = (usize, usize)>) -> String {
        counts
            .filter(|&(_, count)| count > 0)
            .map(|(host, count)| format!("{}/{count},", self.hosts[host].name))
            .collect()
    }

    pub fn confirm(&mut self, rank: usize, job: SpawnedJob) {
        self.taken.extend(self.promised.remove(&rank).map(|booking| (job, booking)));
    }

    pub fn release(&mut self, job: SpawnedJob) {
        let booking = self.taken.remove(&job);
        self.free(booking);
    }

    fn free(&mut self, booking: Option<Booking>) {
        booking.into_iter().flatten().for_each(|host| self.busy[host] -= 1);
    }
}

pub fn read_list(list: &str) -> impl Iterator<Item = Host> {
    list.split(',').filter_map(|entry| {
        let (name, count) = entry.split_once('/')?;
        count.parse().ok().map(|slots| Host { name: name.into(), slots, spare: slots })
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn slots(spare: [usize; 3]) -> Slots {
        Slots::new(
            ["a", "b", "c"]
                .iter()
                .zip(spare)
                .map(|(&name, spare)| Host { name: name.into(), slots: 2, spare })
                .collect(),
        )
    }

    #[test]
    fn spawned_jobs_fill_free_slots_and_give_them_back() {
        let mut slots = slots([0, 1, 2]);
        assert_eq!(slots.promise(0, 2), ["b/1,c/1,", "c/1,"]);
        slots.confirm(0, (0, 7));
        assert_eq!(slots.promise(0, 1), ["c/1,", ""]);
        slots.confirm(0, (0, 8));
        assert_eq!(slots.promise(1, 2), ["b/1,c/1,", ""]);
        slots.release((0, 7));
        assert_eq!(slots.promise(1, 1), ["b/1,", "c/1,"]);
    }

    #[test]
    fn an_excess_is_spread_over_all_hosts() {
        assert_eq!(slots([0, 0, 1]).promise(0, 6), ["a/2,b/2,c/2,", ""]);
        assert_eq!(slots([0, 0, 0]).promise(0, 6), ["", ""]);
    }
}
