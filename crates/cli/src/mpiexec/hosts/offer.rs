//! The hosts that a program may use: those of its list, or else of the default file, the scheduler, or this one.

use std::cmp::Reverse;

use super::is_this_host;
use super::list::{Entry, HostList, merged};
use super::scheduler::Scheduler;
use crate::failure::{Failure, Result};
use crate::mpiexec::options::Options;

pub fn entries(list: Option<&HostList>, options: &Options) -> Result<Vec<Entry>> {
    let (spread, outer) = (&options.spread, || default_entries(options));
    let mut entries = list.map_or_else(outer, |list| list.entries(outer))?;
    entries.retain(|entry| !(spread.skips_this_host && is_this_host(&entry.host)));
    if let Some(is_largest_first) = spread.is_largest_first {
        entries = merged(entries);
        if is_largest_first {
            entries.sort_by_key(|host| Reverse(host.slots()))
        } else {
            entries.sort_by_key(Entry::slots)
        }
    }
    if entries.is_empty() {
        Err(Failure::usage("no rank may run on this host, and the job has no other"))
    } else {
        Ok(entries)
    }
}

fn default_entries(options: &Options) -> Result<Vec<Entry>> {
    let Options { spread, placement, .. } = options;
    let allocated = || {
        let Some(scheduler) = spread.scheduler.unwrap_or_else(Scheduler::current) else {
            let most = spread.forbids_oversubscription.then(|| placement.count_of(placement.element()));
            return Ok(vec![Entry { host: ferry_os::host_name(), count: None, most }]);
        };
        scheduler.entries().map(|entries| for_wide_ranks(entries, options))
    };
    spread.default_file.clone().map_or_else(allocated, |file| HostList::File(file).entries(allocated))
}

/// A scheduler's slots are often cores, of which a rank may need several. If this host is among the job's, the others
/// are taken to be like it.
fn for_wide_ranks(entries: Vec<Entry>, Options { placement, .. }: &Options) -> Vec<Entry> {
    let is_known = entries.iter().any(|entry| is_this_host(&entry.host));
    let Some(width) = placement.width.filter(|&width| is_known && width > 1) else { return entries };
    let room = (placement.count_of(placement.element()) / width).max(1);
    merged(entries).into_iter().map(|host| Entry { count: Some(host.slots().min(room)), ..host }).collect()
}
