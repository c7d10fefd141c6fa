//! The likely causes of a deadlock: collective calls that differ, messages that nearly match, and a cycle.

use std::collections::BTreeMap;

use ferry_pmi::diagnosis::{Item, Party, Role, UNNUMBERED};

use super::inquest::Rank;
use super::report::{name_party, name_ranks, name_tag, waiting};

/// Of each kind.
const MOST_HINTS: usize = 3;
const LONGEST_CYCLE: usize = 6;

pub fn all(ranks: &[Rank]) -> Vec<String> {
    let missed = ranks.iter().enumerate().flat_map(|(number, rank)| unmatched(number, rank));
    let (near, far): (Vec<_>, Vec<_>) = missed.partition(|(is_near, _)| *is_near);
    let missed = near.into_iter().chain(far).map(|(_, hint)| hint);
    mismatches(ranks).take(MOST_HINTS).chain(missed.take(MOST_HINTS)).chain(cycle(ranks)).collect()
}

fn items(rank: &Rank) -> impl Iterator<Item = &Item> {
    waiting(rank).into_iter().flat_map(|description| &description.items)
}

/// Different calls at the same place in a communicator's order. A held message shows a call that has returned.
fn mismatches(ranks: &[Rank]) -> impl Iterator<Item = String> {
    let mut places = BTreeMap::<_, BTreeMap<_, Vec<_>>>::new();
    for (number, item) in ranks.iter().enumerate().flat_map(|(number, rank)| items(rank).map(move |it| (number, it))) {
        let caller = if item.role == Role::Holds { item.party } else { Party::Rank(number) };
        if let (Some((nth, call)), Party::Rank(caller)) = (&item.call, caller)
            && *nth != UNNUMBERED
        {
            places
                .entry((item.context, nth, &item.comm))
                .or_default()
                .entry((call, item.tag))
                .or_default()
                .push(caller);
        }
    }
    places.into_iter().filter(|(_, calls)| calls.len() > 1).map(|((_, _, comm), calls)| {
        let look_alike = calls.keys().zip(calls.keys().skip(1)).any(|(a, b)| a.0 == b.0);
        let said = calls.into_iter().take(MOST_HINTS).map(|((call, _), mut callers)| {
            callers.sort();
            callers.dedup();
            format!("{} called {call}", name_ranks(&callers))
        });
        let why = if look_alike { "; their roots or operations differ" } else { "" };
        format!("mismatch on {comm}: {}{why}", said.collect::<Vec<_>>().join(", but "))
    })
}

/// The messages that a rank holds, with the receive that each was likely meant for, and whether there is one.
fn unmatched(number: usize, rank: &Rank) -> impl Iterator<Item = (bool, String)> {
    let plain = move |role| items(rank).filter(move |item| item.role == role && item.call.is_none());
    plain(Role::Holds).map(move |held| {
        let (from, tag, comm) = (name_party(held.party), name_tag(held), &held.comm);
        let near_miss = plain(Role::Receives).find_map(|receive| {
            let same_party = [Party::Any, held.party].contains(&receive.party);
            let same_tag = receive.tag.is_none() || receive.tag == held.tag;
            match (same_party, same_tag, receive.context == held.context) {
                (true, false, true) => {
                    Some(format!("{from} sent {tag}; rank {number} waits for {}", name_tag(receive)))
                }
                (false, true, true) => {
                    Some(format!("{from} sent {tag}; rank {number} waits for it from {}", name_party(receive.party)))
                }
                (true, true, false) => Some(format!("{from} sent on {comm}; rank {number} waits on {}", receive.comm)),
                _ => None,
            }
        });
        match near_miss {
            Some(near_miss) => (true, format!("near miss: {near_miss}")),
            None => (false, format!("not received: a message from {from} to rank {number} with {tag} on {comm}")),
        }
    })
}

/// Follows each rank's first operation.
fn cycle(ranks: &[Rank]) -> Option<String> {
    let awaited = |rank: usize| {
        let mut operations = items(&ranks[rank]).filter(|item| item.role != Role::Holds);
        operations
            .find_map(|item| if let Party::Rank(other) = item.party { ranks.get(other).and(Some(other)) } else { None })
    };
    let mut is_seen = vec![false; ranks.len()];
    let cycle = (0..ranks.len()).find_map(|start| {
        let walk = std::iter::successors(Some(start), |&rank| awaited(rank));
        let path: Vec<_> = walk.take_while(|&rank| !std::mem::replace(&mut is_seen[rank], true)).collect();
        let end = awaited(*path.last()?)?;
        Some(path[path.iter().position(|&rank| rank == end)?..].to_vec())
    })?;
    // Ranks in one collective call always wait for each other.
    let calls = |&rank: &usize| items(&ranks[rank]).find(|it| it.role != Role::Holds).map(|it| (it.context, &it.call));
    if cycle.iter().all(|rank| calls(rank).is_some_and(|call| call.1.is_some()) && calls(rank) == calls(&cycle[0])) {
        return None;
    }
    let steps: String = cycle.iter().take(LONGEST_CYCLE).map(|rank| format!("rank {rank} -> ")).collect();
    let gap = if cycle.len() > LONGEST_CYCLE { format!("... ({} in all) -> ", cycle.len()) } else { String::new() };
    Some(format!("cycle of waiting: {steps}{gap}rank {}", cycle[0]))
}
