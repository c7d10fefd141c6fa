//! Host lists, in MPICH's and Open MPI's spellings and from Slurm, and which rank goes where.

use std::env;
use std::ffi::OsStr;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use ferry_pmi::Layout;

use super::options::{App, parse_count};
use crate::failure::{Context, Failure, Result};

#[derive(Clone, Debug, PartialEq)]
pub enum HostList {
    Text(String),
    File(PathBuf),
}

#[derive(Clone, Debug, PartialEq)]
struct Entry {
    host: String,
    slots: usize,
}

/// Where the job's ranks run.
#[derive(Debug)]
pub struct Allocation {
    /// The hosts that have ranks, as `layout` numbers them.
    pub hosts: Vec<String>,
    pub layout: Layout,
    /// Of each program.
    pub ranks: Vec<usize>,
}

pub fn this_host() -> String {
    ferry_os::host_name()
}

pub fn is_this_host(name: &str) -> bool {
    names_host(name, &this_host())
}

pub fn in_slurm_allocation() -> bool {
    env::var_os("SLURM_JOB_NODELIST").is_some()
}

impl Allocation {
    /// Ranks fill each entry's slots in turn, or with `by_node` take one from each, and start over when those run out.
    /// A program with no list of its own goes on where the one before it stopped.
    pub fn new(apps: &[App], by_node: bool) -> Result<Self> {
        let (mut entries, mut slots, mut next) = (Vec::new(), Vec::new(), 0);
        let (mut placed, mut ranks) = (Vec::<String>::new(), Vec::new());
        for app in apps {
            let starts_over = app.hosts.is_some() || app.per_host.is_some() || placed.is_empty();
            if app.hosts.is_some() || placed.is_empty() {
                entries = app.hosts.as_ref().map_or_else(default_entries, HostList::entries)?;
            }
            if starts_over {
                (slots, next) = (slots_in_order(&entries, app.per_host, by_node)?, 0);
            }
            let count = app.ranks.unwrap_or(if starts_over { slots.len() } else { 1 });
            check_size(placed.len() + count)?;
            placed.extend((next..next + count).map(|slot| entries[slots[slot % slots.len()]].host.clone()));
            ranks.push(count);
            next += count;
        }
        let (layout, mut hosts) = (Layout::of(placed.iter().map(|host| host.to_lowercase())), Vec::new());
        for (rank, host) in placed.into_iter().enumerate() {
            hosts.extend((layout.host_of(rank) == hosts.len()).then_some(host));
        }
        Ok(Self { hosts, layout, ranks })
    }

    pub fn is_on_this_host(&self) -> bool {
        self.hosts.iter().all(|host| is_this_host(host))
    }
}

fn check_size(ranks: usize) -> Result<()> {
    const MOST_RANKS: usize = 1 << 22;
    if ranks <= MOST_RANKS {
        Ok(())
    } else {
        Err(Failure::usage(format!("{ranks} ranks exceed the limit of {MOST_RANKS}")))
    }
}

/// For each slot, its entry.
fn slots_in_order(entries: &[Entry], per_host: Option<usize>, by_node: bool) -> Result<Vec<usize>> {
    let mut seen = std::collections::HashSet::new();
    let count = |entry: &Entry| {
        per_host.map_or(entry.slots, |count| count * usize::from(seen.insert(entry.host.to_lowercase())))
    };
    let counts: Vec<_> = entries.iter().map(count).collect();
    check_size(counts.iter().sum())?;
    let mut slots: Vec<_> =
        counts.iter().enumerate().flat_map(|(entry, &count)| (0..count).map(move |nth| (entry, nth))).collect();
    slots.sort_by_key(|&(_, nth)| if by_node { nth } else { 0 });
    Ok(slots.into_iter().map(|(entry, _)| entry).collect())
}

impl HostList {
    fn entries(&self) -> Result<Vec<Entry>> {
        let (entries, source) = match self {
            Self::Text(list) => {
                (list.split(',').filter_map(|text| entry(text).transpose()).collect(), format!("{list:?}"))
            }
            Self::File(path) => (entries_in(&read(path.as_ref())?), path.display().to_string()),
        };
        match entries {
            Ok(entries) if entries.is_empty() => Err(Failure::usage(format!("{source} names no host"))),
            entries => entries.map_err(|fault| Failure::usage(format!("{source}: {fault}"))),
        }
    }
}

fn read(path: &OsStr) -> Result<String> {
    let bytes = std::fs::read(path).context(format_args!("cannot read {}", path.display()))?;
    Ok(String::from_utf8_lossy(&bytes).into())
}

fn entries_in(file: &str) -> std::result::Result<Vec<Entry>, String> {
    let text = file.trim_start_matches('\u{feff}').replace("\r\n", "\n");
    let entry_in = |(number, line): (usize, &str)| {
        entry(line.split('#').next()?).map_err(|fault| format!("line {number}: {fault}")).transpose()
    };
    (1..).zip(text.split(['\n', '\r'])).filter_map(entry_in).collect()
}

/// `HOST`, `HOST:4` or `HOST slots=4`. An IPv6 address with a count goes in brackets.
fn entry(text: &str) -> std::result::Result<Option<Entry>, String> {
    let tight = text.split('=').map(str::trim).collect::<Vec<_>>().join("=");
    let mut words = tight.split_whitespace();
    let Some(first) = words.next() else { return Ok(None) };
    let (host, count) = match first.rsplit_once(':') {
        Some((host, count)) if host.ends_with(']') || !host.contains(':') => (host, Some(count)),
        _ => (first, None),
    };
    let (host, mut count) = (host.trim_matches(['[', ']']), count.map(String::from));
    // The name goes on ssh's command line.
    let is_plain = |character: char| character.is_ascii_alphanumeric() || "._-:%@".contains(character);
    if host.is_empty() || host.starts_with('-') || !host.chars().all(is_plain) {
        return Err(format!("{host:?} is not a host's name, in UTF-8"));
    }
    for word in words {
        match word.to_lowercase().split_once('=') {
            Some(("slots" | "cpu" | "count", value)) => count = Some(value.into()),
            Some(("max_slots" | "max-slots", value)) => _ = count.get_or_insert(value.into()),
            _ => return Err(format!("{word:?} follows {host}; write one host a line, as HOST:N or HOST slots=N")),
        }
    }
    let slots = count.map_or(Ok(1), |text| parse_count(&text).ok_or(format!("bad slot count {text:?} for {host}")))?;
    Ok(Some(Entry::new(host, slots)))
}

impl Entry {
    fn new(host: &str, slots: usize) -> Self {
        Self { host: if is_this_host(host) { this_host() } else { host.into() }, slots }
    }
}

fn default_entries() -> Result<Vec<Entry>> {
    if let Some(file) = env::var_os("HYDRA_HOST_FILE").filter(|file| !file.is_empty()) {
        return HostList::File(file.into()).entries();
    }
    let Ok(nodes) = env::var("SLURM_JOB_NODELIST") else { return Ok(vec![Entry::new("localhost", 1)]) };
    let tasks = env::var("SLURM_TASKS_PER_NODE").ok().and_then(|text| tasks_per_node(&text)).unwrap_or_default();
    let names = if nodes.contains('[') { expand(&nodes)? } else { nodes.replace(',', " ") };
    let slots = tasks.into_iter().chain(std::iter::repeat(1));
    let entries: Vec<_> = names.split_whitespace().zip(slots).map(|(host, slots)| Entry::new(host, slots)).collect();
    if entries.is_empty() { Err(Failure::usage("SLURM_JOB_NODELIST names no host")) } else { Ok(entries) }
}

fn expand(nodes: &str) -> Result<String> {
    let shown = Command::new("scontrol").args(["show", "hostnames", nodes]).stderr(Stdio::inherit()).output();
    Ok(String::from_utf8_lossy(&shown.context("cannot run scontrol to read SLURM_JOB_NODELIST")?.stdout).into())
}

/// As in `2(x3),1`.
fn tasks_per_node(text: &str) -> Option<Vec<usize>> {
    let run = |text: &str| {
        let (tasks, nodes) = text.trim_end_matches(')').split_once("(x").unwrap_or((text, "1"));
        Some(vec![parse_count(tasks)?; parse_count(nodes)?])
    };
    Some(text.split(',').map(run).collect::<Option<Vec<_>>>()?.concat())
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
    use crate::mpiexec::options::{Request, parse};

    /// The host of each rank, by its last letter.
    fn placed(line: &str) -> String {
        let words: Vec<_> = line.split(' ').map(Into::into).collect();
        let Ok(Request::Run(options)) = parse(&words) else { panic!("{line}") };
        let Allocation { hosts, layout, .. } = Allocation::new(&options.apps, options.by_node).unwrap();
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
        ] {
            assert_eq!(placed(line), hosts, "{line}");
        }
    }

    #[test]
    fn files_are_read_as_users_save_them() {
        let file = "\u{feff}n-a:2 # first\r\n\r\n\tn-b\tSLOTS = 3 max_slots=9 \r# n-x\n[fd00::7]:4\nfd00::8";
        let read: Vec<_> = entries_in(file).unwrap().into_iter().map(|entry| (entry.host, entry.slots)).collect();
        assert_eq!(
            read,
            [("n-a", 2), ("n-b", 3), ("fd00::7", 4), ("fd00::8", 1)].map(|(host, n)| (host.to_owned(), n))
        );
        for bad in ["n-a:x", "n-a:0", "n-a 4", "n-a,n-b", "-oProxyCommand", "a;b", "$(a)", "n-a slots="] {
            assert!(entries_in(&format!("n-a\r\n{bad}")).unwrap_err().starts_with("line 2"), "{bad}");
        }
    }

    #[test]
    fn slurm_repeats_counts() {
        assert_eq!(tasks_per_node("2(x3),1"), Some(vec![2, 2, 2, 1]));
    }

    #[test]
    fn a_short_name_matches_a_full_one() {
        assert!(names_host("a", "a.example") && names_host("A.example", "a"));
        assert!(!names_host("a.test", "a.example") && !names_host("ab", "a"));
    }
}
