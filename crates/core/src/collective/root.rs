//! The root argument, and what it makes this process do.

use ferry_engine::collective::inter;

use crate::comm::Comm;
use crate::error::{Class, Error, Result};
use crate::status::Rank;

#[derive(Clone, Copy)]
pub enum Root {
    Within { rank: usize, is_here: bool },
    Across(inter::Root),
}

impl Root {
    /// For an intracommunicator.
    #[inline(always)]
    pub(super) fn rank(self) -> usize {
        if let Root::Within { rank, .. } = self { rank } else { 0 }
    }

    /// Whether this process is the root.
    #[inline(always)]
    pub fn is_here(self) -> bool {
        matches!(self, Root::Within { is_here: true, .. } | Root::Across(inter::Root::Here))
    }

    /// Whether this process is one of those that the root collects from or hands out to.
    #[inline(always)]
    pub fn has_share(self) -> bool {
        matches!(self, Root::Within { .. } | Root::Across(inter::Root::Remote(_)))
    }

    /// Only a root that has a share of its own can leave it in place.
    #[inline(always)]
    pub fn allows_in_place(self) -> bool {
        self.is_here() && self.has_share()
    }
}

impl Comm {
    #[inline(always)]
    pub fn root(&self, root: Rank) -> Result<Root> {
        Ok(match (root.below(self.addressed().size()), self.is_inter()) {
            (Some(rank), false) => Root::Within { rank, is_here: rank == self.rank() },
            (Some(rank), true) => Root::Across(inter::Root::Remote(rank)),
            (None, true) if root == Rank::Root => Root::Across(inter::Root::Here),
            (None, true) if root == Rank::Null => Root::Across(inter::Root::Beside),
            (None, _) => return Err(self.no_such_root(root)),
        })
    }

    #[cold]
    #[inline(never)]
    fn no_such_root(&self, root: Rank) -> Error {
        self.no_such_rank("root", root).reclassified(Class::Root)
    }
}
