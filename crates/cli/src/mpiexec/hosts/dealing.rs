//! Deals ranks to the hosts' slots.

use std::collections::HashMap;
use std::path::Path;

use ferry_pmi::Layout;

use super::list::{self, Entry, merged};
use super::offer::entries;
use super::{Allocation, Dealing, Density, MOST_RANKS, rank_file};
use crate::failure::{Failure, Result};
use crate::mpiexec::options::{App, Options};
use crate::mpiexec::placement::{Ranking, in_turns};
use crate::mpiexec::slots;

fn check_size(ranks: usize) -> Result<()> {
    if ranks <= MOST_RANKS {
        Ok(())
    } else {
        Err(Failure::usage(format!("{ranks} ranks exceed the limit of {MOST_RANKS}")))
    }
}

/// Ranks take the slots in order, and start over when those run out. A program with no list of its own goes on where
/// the one before it stopped.
pub fn deal(options: &Options) -> Result<Allocation> {
    let (mut list, mut slots, mut next) = (None, Vec::new(), 0);
    let (mut placed, mut ranks, mut loads) = (Vec::new(), Vec::new(), HashMap::new());
    let mut offered = Vec::new();
    for app in &options.apps {
        let starts_over = app.hosts.is_some() || app.density.is_some() || placed.is_empty();
        list = app.hosts.as_ref().or(list);
        if starts_over {
            (slots, next) = (slots_in_order(entries(list, options)?, app, options)?, 0);
            offered.push(merged(slots.iter().map(|slot| Entry { count: Some(1), ..slot.clone() }).collect()));
        }
        let count = app.ranks.unwrap_or(if starts_over { slots.len() } else { 1 });
        check_size(placed.len() + count)?;
        let mut own = Vec::with_capacity(count);
        for _ in 0..count {
            let has_room = |slot: &Entry| slot.most.is_none_or(|most| most > *loads.get(&slot.key()).unwrap_or(&0));
            let free = (next..next + slots.len()).find(|at| has_room(&slots[at % slots.len()]));
            next = free.ok_or_else(|| too_few_slots(placed.len() + own.len(), options))? + 1;
            let slot = &slots[(next - 1) % slots.len()];
            *loads.entry(slot.key()).or_insert(0) += 1;
            own.push(slot.clone());
        }
        placed.extend(ranked(own, options));
        ranks.push(count);
    }
    Ok(Allocation { slots: with_spare_slots(offered.concat(), &loads), ..Allocation::of(placed, ranks) })
}

/// A host that is in several programs' lists has the slots that the first gives it.
fn with_spare_slots(mut offered: Vec<Entry>, loads: &HashMap<String, usize>) -> Vec<slots::Host> {
    let mut seen = std::collections::HashSet::new();
    offered.retain(|entry| seen.insert(entry.key()));
    let spare = |entry: &Entry| entry.slots().saturating_sub(*loads.get(&entry.key()).unwrap_or(&0));
    let host = |entry: &Entry| slots::Host { name: entry.host.clone(), slots: entry.slots(), spare: spare(entry) };
    if offered.iter().any(|entry| spare(entry) > 0) { offered.iter().map(host).collect() } else { Vec::new() }
}

fn too_few_slots(rank: usize, options: &Options) -> Failure {
    let limit = if options.spread.forbids_oversubscription { "--nooversubscribe" } else { "max_slots" };
    Failure::usage(format!("no slot is left for rank {rank}, and {limit} forbids sharing one"))
}

pub fn by_rank_file(path: &Path, options: &Options) -> Result<Allocation> {
    let (lines, mut pinned) = rank_file::read(path)?;
    let (mut ranks, mut size) = (Vec::new(), 0);
    for app in &options.apps {
        let count = app.ranks.unwrap_or(if options.apps.len() == 1 { lines.len() } else { 1 });
        ranks.push(count);
        size += count;
    }
    if size > lines.len() {
        return Err(Failure::usage(format!("{} has no line for rank {}", path.display(), lines.len())));
    }
    pinned.truncate(size);
    let lines = lines.into_iter().take(size).collect();
    let placed = list::resolved(lines, || entries(options.apps[0].hosts.as_ref(), options))?;
    Ok(Allocation { pinned, ..Allocation::of(placed, ranks) })
}

/// An entry for each slot, whose `most` is that of its whole host.
fn slots_in_order(mut entries: Vec<Entry>, app: &App, options: &Options) -> Result<Vec<Entry>> {
    let Options { spread, placement, .. } = options;
    if let Some(Density(count, part)) = app.density {
        let count = Some(count.saturating_mul(placement.count_of(part)));
        entries = merged(entries).into_iter().map(|host| Entry { count, ..host }).collect();
    }
    let hosts = merged(entries.clone());
    let limit = |host: &Entry| host.most.or(spread.forbids_oversubscription.then(|| host.slots()));
    let limits: HashMap<_, _> = hosts.iter().map(|host| (host.key(), limit(host))).collect();
    let slot = |entry: &Entry| Entry { most: limits[&entry.key()], ..entry.clone() };
    check_size(entries.iter().map(Entry::slots).sum())?;
    let all = || entries.iter().flat_map(|entry| std::iter::repeat_n(slot(entry), entry.slots())).collect();
    Ok(match &spread.dealing {
        Dealing::Slots | Dealing::RankFile(_) => all(),
        &Dealing::Turns(part) => in_turns(all(), placement.count_of(part), Entry::key),
        Dealing::Sequence => entries.iter().map(slot).collect(),
        Dealing::RankMap(text) => {
            let size = options.apps.iter().filter_map(|app| app.ranks).sum::<usize>().max(hosts.len());
            check_size(size)?;
            let numbers = match Layout::parse(text, size) {
                Some(layout) => (0..size).map(|rank| Some(layout.host_of(rank))).collect(),
                None => text.split(',').map(|number| number.trim().parse().ok()).collect::<Vec<_>>(),
            };
            let slots = numbers.into_iter().map(|number| hosts.get(number?).map(slot)).collect::<Option<_>>();
            let last = hosts.len() - 1;
            slots.ok_or_else(|| {
                Failure::usage(format!("-rankmap takes hosts' numbers from 0 to {last}, not {text:?}"))
            })?
        }
    })
}

/// Puts the hosts of one program's ranks in the order of those ranks.
fn ranked(placed: Vec<Entry>, Options { placement, .. }: &Options) -> Vec<Entry> {
    let run = match placement.ranking {
        Ranking::AsMapped => return placed,
        Ranking::Slot | Ranking::Among(_) => usize::MAX,
        Ranking::Node => 1,
        Ranking::Across(part) => placement.count_of(placement.ranked_part(part)),
    };
    in_turns(placed, run, Entry::key)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::mpiexec::options::{Request, parse};

    /// The host of each rank, by its last letter.
    fn placed(line: &str) -> String {
        let words: Vec<_> = line.split(' ').map(Into::into).collect();
        let Ok(Request::Run(options)) = parse(&words) else { panic!("{line}") };
        let Allocation { hosts, layout, .. } = Allocation::new(&options).unwrap();
        (0..layout.size()).filter_map(|rank| hosts[layout.host_of(rank)].chars().last()).collect()
    }

    #[test]
    fn ranks_fill_slots_and_start_over() {
        for (line, hosts) in [
            ("-host n-a:2,n-b x", "aab"),
            ("-host n-a:2,n-b -n 7 x", "aabaaba"),
            ("-host n-a,n-b,N-A -n 3 x", "aba"),
            ("-host n-a:9,n-b,n-a -ppn 2 x", "aabb"),
            ("-host n-a,n-b --map-by ppr:2:node x", "aabb"),
            ("-host n-a:3,n-b:2 --map-by node x", "ababa"),
            ("-host n-a:2,n-b:2 -n 1 x : -n 2 y : -host n-c z", "aabc"),
            ("-host n-a,n-a,n-b,n-b --map-by node x", "abab"),
            ("-host n-a:4,n-b:4 -n 6 --rank-by node x", "ababaa"),
            ("-host n-a:4,n-b:4 -n 6 --map-by node --rank-by slot x", "aaabbb"),
            ("-host n-b:4,n-a:4,n-b --map-by seq x", "bab"),
            ("-host n-a:2,localhost:2,n-b --nolocal x", "aab"),
            ("-host n-a,n-b,n-c -rankmap 2,0,0 -n 4 x", "caac"),
            ("-host n-a,n-b,n-c -rankmap (vector,(1,2,2)) -n 5 x", "bbccb"),
            ("-host n-a,n-b:3,n-c:2 -order-nodes descending x", "bbbcca"),
        ] {
            assert_eq!(placed(line), hosts, "{line}");
        }
    }
}
