//! Groups made from groups, and comparing them. Each takes time in proportion to the sizes.

use std::sync::Arc;

use ferry_engine::Peer;
use smallvec::{SmallVec, smallvec};

use super::Group;
use crate::error::Result;
use crate::status::Rank;
use crate::{ensure, error};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Comparison {
    Identical,
    /// Different communicators over identical groups.
    Congruent,
    /// The same members in another order.
    Similar,
    Unequal,
}

/// Some of a group's ranks, none of them twice.
pub struct Selection<'a> {
    group: &'a Group,
    peers: Vec<Peer>,
    is_chosen: SmallVec<[bool; 64]>,
}

impl Group {
    pub fn compare(&self, other: &Group) -> Comparison {
        match self.size == other.size {
            true if self.peers().eq(other.peers()) => Comparison::Identical,
            true if self.peers().all(|peer| other.contains(peer)) => Comparison::Similar,
            _ => Comparison::Unequal,
        }
    }

    pub fn union(&self, other: &Group) -> Arc<Group> {
        let peers = self.peers().chain(other.peers().filter(|&peer| !self.contains(peer))).collect();
        let session = self.session().or(other.session());
        self.process.or(other.process).map_or_else(Group::empty, |process| Group::of(process, session, peers))
    }

    pub fn intersection(&self, other: &Group) -> Arc<Group> {
        self.filter(|peer| other.contains(peer))
    }

    pub fn difference(&self, other: &Group) -> Arc<Group> {
        self.filter(|peer| !other.contains(peer))
    }

    pub fn filter(&self, keep: impl Fn(Peer) -> bool) -> Arc<Group> {
        self.with_members(self.peers().filter(|&peer| keep(peer)).collect())
    }

    /// The ranks must be valid and distinct.
    pub fn subset(&self, ranks: impl IntoIterator<Item = usize>) -> Arc<Group> {
        self.with_members(ranks.into_iter().map(|rank| self.peer(rank)).collect())
    }

    /// The rank in `other` of the process that has `rank` here.
    pub fn translate(&self, rank: Rank, other: &Group) -> Result<Option<Rank>> {
        if rank == Rank::Null {
            return Ok(Some(Rank::Null));
        }
        let rank = rank.below(self.size).ok_or_else(|| self.no_such_rank(rank))?;
        Ok(other.rank_of(self.peer(rank)).map(Rank::from))
    }

    pub fn select(&self, ranks: impl IntoIterator<Item = i64>) -> Result<Selection<'_>> {
        let ranks = ranks.into_iter();
        let peers = Vec::with_capacity(ranks.size_hint().0.min(self.size));
        let mut selection = Selection { group: self, peers, is_chosen: smallvec![false; self.size] };
        for rank in ranks {
            let is_chosen = selection.is_chosen.get_mut(rank as usize).ok_or_else(|| self.no_such_rank(rank))?;
            ensure!(!std::mem::replace(is_chosen, true), Rank, "rank {rank} is listed twice");
            selection.peers.push(self.peer(rank as usize));
        }
        Ok(selection)
    }

    /// Each range is a first rank, a last one and a stride.
    pub fn select_ranges(&self, ranges: &[[i64; 3]]) -> Result<Selection<'_>> {
        for (nth, &[first, last, stride]) in ranges.iter().enumerate() {
            let arrives = stride != 0 && (last - first).signum() * stride >= 0;
            ensure!(arrives, Arg, "ranges[{nth}] is {first} to {last}: a stride of {stride} never gets there");
        }
        let ranks = |&[first, last, stride]: &[i64; 3]| (0..=(last - first) / stride).map(move |n| first + n * stride);
        self.select(ranges.iter().flat_map(ranks))
    }

    #[cold]
    fn no_such_rank(&self, rank: impl std::fmt::Display) -> error::Error {
        error!(Rank, "rank {rank} is not in the group, whose size is {}", self.size)
    }
}

impl Selection<'_> {
    pub fn included(self) -> Arc<Group> {
        self.group.with_members(self.peers)
    }

    pub fn excluded(self) -> Arc<Group> {
        self.group.subset((0..self.group.size).filter(|&rank| !self.is_chosen[rank]))
    }
}
