//! Which rank goes to which host.

mod dealing;
mod list;
mod offer;
mod rank_file;
pub mod scheduler;
pub mod slurm;

use std::path::PathBuf;

use ferry_os::hardware::Resource;
use ferry_pmi::Layout;
pub use list::{Entry, HostList};
use scheduler::Scheduler;
use serde::{Deserialize, Serialize};

use super::options::Options;
use super::placement::CoreList;
use super::slots;
use crate::failure::Result;

pub const MOST_RANKS: usize = 1 << 22;

/// How ranks are dealt to hosts.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Dealing {
    /// One host's slots are filled after another's.
    #[default]
    Slots,
    /// In each turn, a host gets a rank for each of these parts of it.
    Turns(Resource),
    /// A rank for each entry of the list.
    Sequence,
    /// The numbers of the ranks' hosts, in Hydra's spelling.
    RankMap(String),
    RankFile(PathBuf),
}

/// The options that concern all hosts.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Spread {
    pub dealing: Dealing,
    /// `Some(None)` passes over any scheduler.
    pub scheduler: Option<Option<Scheduler>>,
    /// The hosts to use where no program names any.
    pub default_file: Option<PathBuf>,
    /// Sorts the hosts by their slots.
    pub is_largest_first: Option<bool>,
    pub skips_this_host: bool,
    pub forbids_oversubscription: bool,
}

/// So many ranks for each of these parts of a host.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Density(pub usize, pub Resource);

/// Where the job's ranks run.
#[derive(Debug, Serialize, Deserialize)]
pub struct Allocation {
    /// The hosts that have ranks, as `layout` numbers them.
    pub hosts: Vec<String>,
    pub layout: Layout,
    /// Of each program.
    pub ranks: Vec<usize>,
    /// Under a rank file, the cores of each rank. An agent has only those of its own.
    pub pinned: Vec<Option<CoreList>>,
    /// All the job's hosts, if it leaves a slot for spawned jobs. Not for an agent.
    #[serde(skip)]
    pub slots: Vec<slots::Host>,
}

pub fn is_this_host(name: &str) -> bool {
    names_host(name, &ferry_os::host_name())
}

impl Allocation {
    pub fn new(options: &Options) -> Result<Self> {
        match &options.spread.dealing {
            Dealing::RankFile(path) => dealing::by_rank_file(path, options),
            _ => dealing::deal(options),
        }
    }

    /// From the host of each rank.
    fn of(placed: Vec<Entry>, ranks: Vec<usize>) -> Self {
        let (layout, mut hosts) = (Layout::of(placed.iter().map(Entry::key)), Vec::new());
        for (rank, entry) in placed.into_iter().enumerate() {
            hosts.extend((layout.host_of(rank) == hosts.len()).then_some(entry.host));
        }
        Self { hosts, layout, ranks, pinned: Vec::new(), slots: Vec::new() }
    }

    pub fn is_on_this_host(&self) -> bool {
        self.hosts.iter().all(|host| is_this_host(host))
    }
}

fn names_host(name: &str, host: &str) -> bool {
    let same = |full: &str, other: &str| {
        other.eq_ignore_ascii_case(full)
            || full.split_once('.').is_some_and(|(short, _)| other.eq_ignore_ascii_case(short))
    };
    ["localhost", "127.0.0.1", "::1"].iter().any(|own| own.eq_ignore_ascii_case(name))
        || same(host, name)
        || same(name, host)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_short_name_matches_a_full_one() {
        assert!(names_host("a", "a.example") && names_host("A.example", "a"));
        assert!(!names_host("a.test", "a.example") && !names_host("ab", "a"));
    }
}
