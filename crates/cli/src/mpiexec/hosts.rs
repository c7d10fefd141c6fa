//! Host lists. A job runs on one machine, so a list may name only this one.

use std::ffi::OsStr;

use super::options::parse_count;
use crate::failure::{Context, Failure, Result};

pub fn this_host() -> String {
    rustix::system::uname().nodename().to_string_lossy().into()
}

/// The slots in a list such as `localhost:2,localhost`, unless it is one bare name.
pub fn slots_in_list(list: &str) -> Result<Option<usize>> {
    total_slots(list.split(','))
}

/// The same for a file with lines such as `localhost:2` or `localhost slots=2`.
pub fn slots_in_file(path: &OsStr) -> Result<Option<usize>> {
    let text = std::fs::read_to_string(path).context(format_args!("cannot read {}", path.display()))?;
    total_slots(text.lines().filter_map(|line| line.split('#').next()))
}

fn total_slots<'a>(entries: impl Iterator<Item = &'a str>) -> Result<Option<usize>> {
    let slots = entries.map(str::trim).filter(|entry| !entry.is_empty()).map(slots_of).collect::<Result<Vec<_>>>()?;
    Ok(match slots[..] {
        [] | [None] => None,
        _ => Some(slots.iter().map(|count| count.unwrap_or(1)).sum()),
    })
}

fn slots_of(entry: &str) -> Result<Option<usize>> {
    let mut words = entry.split_whitespace();
    let first = words.next().unwrap_or_default();
    let (host, count) = first.split_once(':').map_or((first, None), |(host, count)| (host, Some(count)));
    if !names_host(host, &this_host()) {
        return Err(Failure::usage(format!("cannot start ranks on {host}: a job runs on this machine only")));
    }
    let count = count.or_else(|| words.find_map(|word| word.strip_prefix("slots=")));
    count
        .map(|text| parse_count(text).ok_or_else(|| Failure::usage(format!("bad slot count in {entry:?}"))))
        .transpose()
}

fn names_host(name: &str, host: &str) -> bool {
    let same = |full: &str, other: &str| {
        other.eq_ignore_ascii_case(full)
            || full.split_once('.').is_some_and(|(short, _)| other.eq_ignore_ascii_case(short))
    };
    matches!(name, "localhost" | "127.0.0.1") || same(host, name) || same(name, host)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn slots_add_up() {
        assert_eq!(slots_in_list("localhost"), Ok(None));
        assert_eq!(slots_in_list("localhost:2,127.0.0.1,localhost slots=4"), Ok(Some(7)));
        assert!(slots_in_list("localhost:x").is_err());
        assert!(slots_in_list("elsewhere.invalid").unwrap_err().message.contains("elsewhere.invalid"));
    }

    #[test]
    fn a_short_name_matches_a_full_one() {
        assert!(names_host("a", "a.example") && names_host("A.example", "a"));
        assert!(!names_host("a.test", "a.example") && !names_host("ab", "a"));
    }
}
