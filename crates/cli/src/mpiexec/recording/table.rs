//! The profile as a short table.

use super::profile::{KINDS, Profile, Routine, Spread, mean};

const MOST_ROUTINES: usize = 8;
/// The columns of message sizes, each with the class after its last.
const SIZES: [(&str, usize); 5] =
    [("<=64 B", 8), ("<=1 KiB", 12), ("<=64 KiB", 18), ("<=1 MiB", 22), ("larger", ferry_record::SIZE_CLASSES)];

pub fn text(profile: &Profile) -> String {
    format!("mpiexec: {}\n{}{}\n{}", headline(profile), times(profile), imbalance(profile), messages(profile))
}

pub fn headline(profile: &Profile) -> String {
    let (ranks, elapsed) = (profile.ranks(), duration(profile.span.end - profile.span.start));
    let (plural, share) = (if ranks == 1 { "" } else { "s" }, profile.share(mean(&profile.in_mpi)));
    format!("{ranks} rank{plural} ran for {elapsed}, {share:.1}% of it in MPI")
}

pub fn imbalance(profile: &Profile) -> String {
    let Spread { mean, most: (most, rank), .. } = Spread::of(&profile.outside_mpi());
    let excess = 100.0 * (most - mean) as f64 / mean.max(1) as f64;
    format!("Imbalance: rank {rank} works outside MPI {excess:.0}% longer than the mean")
}

pub const TIME_COLUMNS: [&str; 6] = ["Routine", "Calls", "Share", "Mean time", "Least (rank)", "Most (rank)"];

pub fn time_row(profile: &Profile, name: &str, calls: Option<u64>, times: &[u64]) -> Vec<String> {
    let Spread { mean, least, most } = Spread::of(times);
    let extreme = |(time, rank)| format!("{} ({rank})", duration(time));
    let (calls, share) = (calls.map(|calls| calls.to_string()).unwrap_or_default(), profile.share(mean));
    vec![name.into(), calls, format!("{share:.1}%"), duration(mean), extreme(least), extreme(most)]
}

fn times(profile: &Profile) -> String {
    let (top, rest) = profile.routines.split_at(profile.routines.len().min(MOST_ROUTINES));
    let mut rows = vec![TIME_COLUMNS.map(String::from).to_vec()];
    rows.extend(top.iter().map(|Routine { name, calls, times }| time_row(profile, name, Some(*calls), times)));
    if !rest.is_empty() {
        let calls = rest.iter().map(|routine| routine.calls).sum();
        rows.push(time_row(profile, &format!("{} more", rest.len()), Some(calls), &sum_by_rank(profile, rest)));
    }
    rows.push(time_row(profile, "outside MPI", None, &profile.outside_mpi()));
    align(&rows)
}

pub fn sum_by_rank(profile: &Profile, routines: &[Routine]) -> Vec<u64> {
    (0..profile.ranks()).map(|rank| routines.iter().map(|routine| routine.times[rank]).sum()).collect()
}

fn messages(profile: &Profile) -> String {
    let heads = ["Messages", "Count", "Data"].into_iter().chain(SIZES.map(|(head, _)| head));
    let mut rows = vec![heads.map(String::from).collect()];
    for ((kind, sent), sizes) in KINDS.into_iter().zip(profile.sent).zip(&profile.sizes) {
        let mut start = 0;
        let counts = SIZES.map(|(_, end)| sizes[std::mem::replace(&mut start, end)..end].iter().sum::<u64>());
        let totals = [kind.into(), sent.messages.to_string(), bytes(sent.bytes)];
        rows.push(totals.into_iter().chain(counts.map(|count| count.to_string())).collect());
    }
    align(&rows)
}

/// The first column to the left, and the others to the right.
fn align(rows: &[Vec<String>]) -> String {
    let cell = |(column, text): (usize, &String)| {
        let width = rows.iter().map(|row| row[column].len()).max().unwrap_or(0);
        if column == 0 { format!("  {text:width$}") } else { format!("  {text:>width$}") }
    };
    rows.iter().map(|row| row.iter().enumerate().map(cell).collect::<String>() + "\n").collect()
}

fn duration(nanoseconds: u64) -> String {
    scaled(nanoseconds, 1000.0, &["ns", "us", "ms", "s"])
}

pub fn bytes(count: u64) -> String {
    scaled(count, 1024.0, &["B", "KiB", "MiB", "GiB", "TiB", "PiB"])
}

/// About three digits.
fn scaled(count: u64, step: f64, units: &[&str]) -> String {
    let (mut value, mut unit) = (count as f64, 0);
    while value >= step && unit + 1 < units.len() {
        (value, unit) = (value / step, unit + 1);
    }
    let decimals = if unit == 0 { 0 } else { usize::from(value < 100.0) + usize::from(value < 10.0) };
    format!("{value:.decimals$} {}", units[unit])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quantities_have_three_digits() {
        assert_eq!([0, 999, 1500, 12_340_000].map(duration), ["0 ns", "999 ns", "1.50 us", "12.3 ms"]);
        assert_eq!(duration(86_400_000_000_000), "86400 s");
        assert_eq!([1023, 1 << 10, 300 << 20].map(bytes), ["1023 B", "1.00 KiB", "300 MiB"]);
    }

    #[test]
    fn a_spread_names_the_first_rank_at_each_extreme() {
        assert_eq!(Spread::of(&[3, 9, 2, 9, 2]), Spread { mean: 5, least: (2, 2), most: (9, 1) });
    }
}
