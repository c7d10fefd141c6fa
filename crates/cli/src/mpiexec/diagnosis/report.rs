//! Puts the ranks' states into words. Ranks in the same state share an entry. Each line starts with a line break.

use std::collections::{BTreeMap, BTreeSet};

use ferry_pmi::diagnosis::{Frame, Item, Party, Role};

use super::hints;
use super::inquest::{Description, Rank, Stage};
use super::symbols::{Symbols, split};
use crate::mpiexec::signals;

const MOST_ENTRIES: usize = 20;
const MOST_RANGES: usize = 8;
const MOST_CALLERS: usize = 3;
const MOST_CRASH_CALLS: usize = 24;
/// So few ranks in a state get an entry each, unless their partners are the same too.
const FEW: usize = 4;

pub fn deadlock(ranks: &[Rank]) -> String {
    lines(entries(ranks, false).into_iter().chain(hints::all(ranks)))
}

pub fn survey(ranks: &[Rank]) -> String {
    lines(entries(ranks, true))
}

/// Of the first rank that ended by a signal which it saw coming.
pub fn crashes(ranks: &[Rank]) -> String {
    let mut crashed = ranks.iter().enumerate().filter(|(_, rank)| rank.stage >= Stage::Exited);
    let Some((rank, (signal, stack))) = crashed.find_map(|(number, rank)| Some((number, rank.crash.as_ref()?))) else {
        return String::new();
    };
    let (symbols, (inner, routine, callers)) = (Symbols::of(stack.iter()), split(stack));
    // Of a run of frames within Ferry, the innermost is enough.
    let inner: Vec<_> = inner.chunk_by(|a, b| a.is_ours && b.is_ours).map(|run| run[0].clone()).collect();
    let calls = symbols.calls(&inner).into_iter().chain(routine.map(String::from)).chain(symbols.calls(callers));
    let calls: Vec<_> = calls.collect();
    let calls = calls.chunk_by(String::eq).take(MOST_CRASH_CALLS).map(|run| match run.len() {
        1 => format!("  {}", run[0]),
        times => format!("  {}, {times} times", run[0]),
    });
    // mpiexec saw only the exit of a script that had started the program.
    let cause = (ranks[rank].stage == Stage::Exited)
        .then(|| format!("the program of rank {rank} was killed by {}", signals::describe(*signal)));
    lines(cause.into_iter().chain([format!("the stack of rank {rank}, innermost call first:")]).chain(calls))
}

fn lines(lines: impl IntoIterator<Item = String>) -> String {
    lines.into_iter().map(|line| format!("\n  {line}")).collect()
}

/// Such as `ranks 0-3, 7`, of ascending numbers.
pub fn name_ranks(ranks: &[usize]) -> String {
    name_ranges(ranks, MOST_RANGES)
}

pub fn name_all_ranks(ranks: &[usize]) -> String {
    name_ranges(ranks, usize::MAX)
}

fn name_ranges(ranks: &[usize], most: usize) -> String {
    let range = |run: &[usize]| match run {
        [first, .., last] => format!("{first}-{last}"),
        _ => run[0].to_string(),
    };
    let ranges: Vec<_> = ranks.chunk_by(|a, b| a + 1 == *b).map(range).collect();
    match ranges.len() <= most {
        true => format!("rank{} {}", if ranks.len() == 1 { "" } else { "s" }, ranges.join(", ")),
        false => format!("ranks {}, ... ({} in all)", ranges[..most].join(", "), ranks.len()),
    }
}

pub fn waiting(rank: &Rank) -> Option<&Description> {
    rank.description.as_ref().filter(|_| rank.stage < Stage::Exited)
}

pub fn name_tag(item: &Item) -> String {
    item.tag.map_or("any tag".into(), |tag| format!("tag {tag}"))
}

pub fn name_party(party: Party) -> String {
    match party {
        Party::Rank(rank) => format!("rank {rank}"),
        Party::Any => "any rank".into(),
        Party::Unknown => "another process".into(),
    }
}

/// What ranks must have in common to share an entry: all but their partners.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum State<'a> {
    Waiting { stacks: BTreeSet<(Option<&'a str>, &'a [Frame])>, operations: Vec<String>, doubt: &'a str },
    Elsewhere(Stage),
}

impl<'a> State<'a> {
    fn of(rank: &'a Rank) -> Self {
        let Some(description) = waiting(rank) else { return State::Elsewhere(rank.stage) };
        let place = |stack: &'a Vec<Frame>| {
            let (_, routine, callers) = split(stack);
            let own = callers.iter().take(MOST_CALLERS).take_while(|frame| !frame.module.contains("/libc.so")).count();
            (routine, &callers[..own])
        };
        let operations = pending(description).map(|item| operation(item, "")).chain(description.remarks.clone());
        let stacks = description.stacks.iter().map(place).collect();
        State::Waiting { stacks, operations: operations.collect(), doubt: &description.doubt }
    }
}

fn pending(description: &Description) -> impl Iterator<Item = &Item> {
    description.items.iter().filter(|item| item.role != Role::Holds)
}

fn operation(item: &Item, party: &str) -> String {
    match (&item.call, item.role) {
        (Some((_, call)), _) => format!("takes part in {call} on {}", item.comm),
        (None, Role::Sends) => format!("sends to {party} with {} on {}", name_tag(item), item.comm),
        (None, Role::Locks) => format!("asks for a window's lock at {party}"),
        (None, _) => format!("receives from {party} with {} on {}", name_tag(item), item.comm),
    }
}

/// The partners of a rank's operations, other than collective ones.
fn partners(rank: &Rank) -> Vec<Option<Party>> {
    waiting(rank).into_iter().flat_map(pending).map(|item| item.call.is_none().then_some(item.party)).collect()
}

fn entries(ranks: &[Rank], with_times: bool) -> Vec<String> {
    let mut states = BTreeMap::<_, Vec<_>>::new();
    ranks.iter().enumerate().for_each(|(number, rank)| states.entry(State::of(rank)).or_default().push(number));
    let mut groups = Vec::new();
    for (state, members) in &states {
        let is_mixed = members.iter().any(|&member| partners(&ranks[member]) != partners(&ranks[members[0]]));
        let each = if is_mixed && members.len() <= FEW { 1 } else { members.len() };
        groups.extend(members.chunks(each).map(|members| (members, state)));
    }
    // The rare states are the telling ones.
    groups.sort_by_key(|(members, _)| (members.len(), members[0]));
    let mut rest: Vec<_> = groups.drain(MOST_ENTRIES.min(groups.len())..).flat_map(|group| group.0).copied().collect();
    groups.sort_by_key(|(members, _)| members[0]);
    rest.sort();
    let described = groups.iter().filter_map(|(members, _)| waiting(&ranks[members[0]]));
    let callers = described.flat_map(|it| &it.stacks).flat_map(|stack| split(stack).2.iter().take(MOST_CALLERS));
    let entry = Entry { ranks, symbols: Symbols::of(callers), with_times };
    let others = (!rest.is_empty()).then(|| format!("{}: in other states", name_ranks(&rest)));
    groups.iter().flat_map(|(members, state)| entry.lines(members, state)).chain(others).collect()
}

struct Entry<'a> {
    ranks: &'a [Rank],
    symbols: Symbols<'a>,
    with_times: bool,
}

impl Entry<'_> {
    fn lines(&self, members: &[usize], state: &State<'_>) -> Vec<String> {
        let who = name_ranks(members);
        let (stacks, doubt) = match state {
            State::Waiting { stacks, doubt, .. } => (stacks, doubt),
            State::Elsewhere(stage) => return vec![format!("{who}: {}", name_stage(*stage))],
        };
        let described: Vec<_> = members.iter().filter_map(|&member| waiting(&self.ranks[member])).collect();
        let idle = described.iter().map(|it| it.idle.as_secs_f64()).fold(f64::INFINITY, f64::min);
        let time = if self.with_times { format!(" for {idle:.1} s") } else { String::new() };
        let threads = stacks.iter().map(|(routine, callers)| {
            let calls = self.symbols.calls(callers).into_iter().take(MOST_CALLERS);
            let from: String = calls.map(|call| format!(", from {call}")).collect();
            format!("{who}: in {}{time}{from}", routine.unwrap_or("MPI"))
        });
        let partners: Vec<_> = members.iter().map(|&member| partners(&self.ranks[member])).collect();
        let operations = pending(described[0]).enumerate().map(|(nth, item)| {
            let pairs = members.iter().zip(&partners).filter_map(|(&member, all)| Some((member, (*all.get(nth)?)?)));
            operation(item, &self.name_partners(&pairs.collect::<Vec<_>>()))
        });
        let remarks = described[0].remarks.iter().cloned().chain((!doubt.is_empty()).then(|| doubt.to_string()));
        threads.chain(operations.chain(remarks).map(|line| format!("  {line}"))).collect()
    }

    /// Given each member and its partner.
    fn name_partners(&self, pairs: &[(usize, Party)]) -> String {
        let size = self.ranks.len();
        let step = |&(member, party): &(usize, Party)| match party {
            Party::Rank(rank) => Some((rank % size + size - member) % size),
            _ => None,
        };
        let Some(first) = pairs.first() else { return String::new() };
        match step(first).filter(|&ahead| pairs.iter().all(|pair| step(pair) == Some(ahead))) {
            _ if pairs.iter().all(|pair| pair.1 == first.1) => name_party(first.1),
            Some(0) => "itself".into(),
            Some(ahead) if ahead <= size / 2 => format!("its own rank + {ahead}"),
            Some(ahead) => format!("its own rank - {}", size - ahead),
            None => format!("various ranks ({} for rank {})", name_party(first.1), first.0),
        }
    }
}

fn name_stage(stage: Stage) -> &'static str {
    match stage {
        Stage::BeforeMpi => "running, before MPI_Init",
        Stage::InMpi => "running: outside MPI, or in calls that wait less than half a second",
        Stage::AfterMpi => "running, after MPI_Finalize",
        Stage::Exited => "exited",
        Stage::Killed => "killed by a signal",
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranks_fold_into_ranges() {
        assert_eq!(name_ranks(&[3]), "rank 3");
        assert_eq!(name_ranks(&[0, 1, 2, 5, 7, 8]), "ranks 0-2, 5, 7-8");
        let even: Vec<_> = (0..1000).step_by(2).collect();
        assert_eq!(name_ranks(&even), "ranks 0, 2, 4, 6, 8, 10, 12, 14, ... (500 in all)");
    }
}
