//! Host lists and host files, in MPICH's and Open MPI's spellings.

use std::path::{Path, PathBuf};

use super::is_this_host;
use crate::failure::{Context, Failure, Result};
use crate::mpiexec::options::parse_count;

/// Or what is wrong with a line.
pub type Parsed<T> = std::result::Result<T, String>;

#[derive(Clone, Debug, PartialEq)]
pub enum HostList {
    Text(String),
    File(PathBuf),
    /// Those of the file's hosts that the text names.
    Chosen(String, PathBuf),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Entry {
    /// A name, or `+n2` for the third host of another list.
    pub host: String,
    /// Of slots, if it is given.
    pub count: Option<usize>,
    /// The host takes no more ranks than this, even when all slots are full.
    pub most: Option<usize>,
}

impl Entry {
    pub fn named(host: &str) -> Parsed<Self> {
        // The name goes on ssh's command line.
        let is_plain = |character: char| character.is_ascii_alphanumeric() || "._-:%@".contains(character);
        if host.is_empty() || host.starts_with('-') || !host.chars().all(is_plain) && relative_index(host).is_none() {
            return Err(format!("{host:?} is not a host's name, in UTF-8"));
        }
        Ok(Self { host: if is_this_host(host) { ferry_os::host_name() } else { host.into() }, count: None, most: None })
    }

    pub fn slots(&self) -> usize {
        self.count.unwrap_or(1)
    }

    /// The same for all spellings of the name.
    pub fn key(&self) -> String {
        self.host.to_lowercase()
    }
}

impl HostList {
    /// Relative names count among the hosts of `outer`.
    pub fn entries(&self, outer: impl FnOnce() -> Result<Vec<Entry>>) -> Result<Vec<Entry>> {
        match self {
            Self::Text(list) => resolved(entries_in(list)?, outer),
            Self::File(path) => resolved(read_lines(path, entry)?, outer),
            Self::Chosen(list, path) => {
                let all = merged(resolved(read_lines(path, entry)?, outer)?);
                let choose = |chosen: Entry| match all.iter().find(|known| super::names_host(&chosen.host, &known.host))
                {
                    Some(known) => Ok(Entry { count: chosen.count.or(known.count), ..known.clone() }),
                    None => Err(Failure::usage(format!("-host names {}, which {} lacks", chosen.host, path.display()))),
                };
                resolved(entries_in(list)?, || Ok(all.clone()))?.into_iter().map(choose).collect()
            }
        }
    }
}

/// One entry for each host, with all its slots.
pub fn merged(entries: Vec<Entry>) -> Vec<Entry> {
    let (mut hosts, mut places) = (Vec::<Entry>::new(), std::collections::HashMap::new());
    for entry in entries {
        let place = *places.entry(entry.key()).or_insert(hosts.len());
        match hosts.get_mut(place) {
            Some(host) => {
                host.count = Some(host.slots() + entry.slots());
                host.most = host.most.zip(entry.most).map(|(one, other)| one + other);
            }
            None => hosts.push(entry),
        }
    }
    hosts
}

/// Puts names in the place of `+n0`, `+n1` and so on.
pub fn resolved(mut entries: Vec<Entry>, outer: impl FnOnce() -> Result<Vec<Entry>>) -> Result<Vec<Entry>> {
    if entries.iter().any(|entry| relative_index(&entry.host).is_some()) {
        let hosts = merged(outer()?);
        for entry in &mut entries {
            let Some(index) = relative_index(&entry.host) else { continue };
            let beyond = || Failure::usage(format!("there is no host +n{index}; the last is +n{}", hosts.len() - 1));
            entry.host = hosts.get(index).ok_or_else(beyond)?.host.clone();
        }
    }
    Ok(entries)
}

fn relative_index(host: &str) -> Option<usize> {
    host.strip_prefix('+')?.strip_prefix(['n', 'N'])?.parse().ok()
}

fn entries_in(list: &str) -> Result<Vec<Entry>> {
    checked(list.split(',').filter_map(|text| entry(text).transpose()).collect(), format_args!("{list:?}"))
}

/// What `parse` finds on the lines of a file about hosts, which is never nothing.
pub fn read_lines<T>(path: &Path, parse: impl Fn(&str) -> Parsed<Option<T>>) -> Result<Vec<T>> {
    let bytes = std::fs::read(path).context(format_args!("cannot read {}", path.display()))?;
    checked(lines(&String::from_utf8_lossy(&bytes), parse), path.display())
}

pub fn checked<T>(found: Parsed<Vec<T>>, source: impl std::fmt::Display) -> Result<Vec<T>> {
    match found {
        Ok(found) if found.is_empty() => Err(Failure::usage(format!("{source} names no host"))),
        found => found.map_err(|fault| Failure::usage(format!("{source}: {fault}"))),
    }
}

fn lines<T>(file: &str, parse: impl Fn(&str) -> Parsed<Option<T>>) -> Parsed<Vec<T>> {
    let text = file.trim_start_matches('\u{feff}').replace("\r\n", "\n");
    let parse_line = |(number, line): (usize, &str)| {
        parse(line.split('#').next()?).map_err(|fault| format!("line {number}: {fault}")).transpose()
    };
    (1..).zip(text.split(['\n', '\r'])).filter_map(parse_line).collect()
}

/// Without blanks around `=`.
pub fn tighten(text: &str) -> String {
    text.split('=').map(str::trim).collect::<Vec<_>>().join("=")
}

/// `HOST`, `HOST:4` or `HOST slots=4`. An IPv6 address with a count goes in brackets.
pub fn entry(text: &str) -> Parsed<Option<Entry>> {
    let tight = tighten(text);
    let mut words = tight.split_whitespace();
    let Some(first) = words.next() else { return Ok(None) };
    let (host, count) = match first.rsplit_once(':') {
        Some((host, count)) if host.ends_with(']') || !host.contains(':') => (host, Some(count)),
        _ => (first, None),
    };
    let (host, mut count) = (host.trim_matches(['[', ']']), count.map(String::from));
    let mut most = None;
    for word in words {
        match word.to_lowercase().split_once('=') {
            Some(("slots" | "cpu" | "count", value)) => count = Some(value.into()),
            Some(("max_slots" | "max-slots", value)) => most = Some(value.to_owned()),
            _ => return Err(format!("{word:?} follows {host}; write one host a line, as HOST:N or HOST slots=N")),
        }
    }
    let number = |text: Option<String>| text.map(|text| slot_count(&text, host)).transpose();
    let most = number(most)?;
    Ok(Some(Entry { count: number(count)?.or(most), most, ..Entry::named(host)? }))
}

pub fn slot_count(text: &str, host: &str) -> Parsed<usize> {
    parse_count(text).ok_or_else(|| format!("bad slot count {text:?} for {host}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn files_are_read_as_users_save_them() {
        let file = "\u{feff}n-a:2 # first\r\n\r\n\tn-b\tSLOTS = 3 max_slots=9 \r# n-x\n[fd00::7]:4\nfd00::8";
        let read: Vec<_> =
            lines(file, entry).unwrap().into_iter().map(|entry| (entry.host.clone(), entry.slots())).collect();
        assert_eq!(
            read,
            [("n-a", 2), ("n-b", 3), ("fd00::7", 4), ("fd00::8", 1)].map(|(host, n)| (host.to_owned(), n))
        );
        for bad in ["n-a:x", "n-a:0", "n-a 4", "n-a,n-b", "-oProxyCommand", "a;b", "$(a)", "n-a slots="] {
            assert!(lines(&format!("n-a\r\n{bad}"), entry).unwrap_err().starts_with("line 2"), "{bad}");
        }
    }
}
