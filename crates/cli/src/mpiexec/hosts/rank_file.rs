//! Open MPI's rank files, whose lines are such as `rank 0=a slot=1:0-3`.

use std::path::Path;

use super::list::{Entry, Parsed, read_lines, tighten};
use crate::failure::{Failure, Result};
use crate::mpiexec::placement::CoreList;

/// The host of each rank, and its cores if it is bound.
pub fn read(path: &Path) -> Result<(Vec<Entry>, Vec<Option<CoreList>>)> {
    let mut lines = read_lines(path, line)?;
    lines.sort_by_key(|&(rank, _)| rank);
    let fault = match (0..).zip(&lines).find(|&(due, &(rank, _))| rank != due) {
        None => return Ok(lines.into_iter().map(|(_, place)| place).unzip()),
        Some((due, &(rank, _))) if rank < due => format!("has two lines for rank {rank}"),
        Some((due, _)) => format!("has no line for rank {due}"),
    };
    Err(Failure::usage(format!("{} {fault}", path.display())))
}

type Line = (usize, (Entry, Option<CoreList>));

fn line(text: &str) -> Parsed<Option<Line>> {
    let tight = tighten(text);
    let words: Vec<_> = tight.split_whitespace().collect();
    let malformed = || format!("{:?} is not of the form rank N=HOST slot=CORES", text.trim());
    let (place, rest) = match words[..] {
        [] => return Ok(None),
        [keyword, place, ref rest @ ..] if keyword.eq_ignore_ascii_case("rank") => (place, rest.join(" ")),
        _ => return Err(malformed()),
    };
    let (rank, host) = place.split_once('=').ok_or_else(malformed)?;
    let cores = match rest.to_lowercase().split_once('=') {
        Some(("slot" | "slots", list)) => {
            Some(CoreList::parse(list).ok_or_else(|| format!("{list:?} is not a list such as 0-3,8 or 1:0-3"))?)
        }
        None if rest.is_empty() => None,
        _ => return Err(malformed()),
    };
    Ok(Some((rank.parse().map_err(|_| malformed())?, (Entry::named(host)?, cores))))
}
