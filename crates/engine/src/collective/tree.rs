//! The k-nomial tree: binomial at radix 2, and flat when the radix reaches the size.

use std::ops::Range;

use super::Team;
use super::transfers::{ahead, behind};
use super::tuning::Shape;

/// One rank's place in the tree. Counted from the root, a subtree is a run of consecutive ranks.
#[derive(Clone, Copy)]
pub struct Tree {
    rank: usize,
    size: usize,
    radix: usize,
    pub parent: Option<usize>,
    /// The ranks in this subtree, this one included.
    pub reach: usize,
}

pub struct Child {
    pub rank: usize,
    /// The child's subtree, counted from its parent.
    pub subtree: Range<usize>,
}

impl Tree {
    pub fn new(team: &impl Team, root: usize) -> Self {
        let (rank, size, radix) = (team.rank(), team.size(), Shape::of(team).radix());
        let position = behind(rank, root, size);
        if position == 0 {
            return Self { rank, size, radix, parent: None, reach: size };
        }
        // The parent's position is this one without its lowest digit that is not zero.
        let place = radix.pow(position.trailing_zeros() / radix.ilog2());
        let parent = behind(rank, position & (place * radix - 1), size);
        Self { rank, size, radix, parent: Some(parent), reach: place.min(size - position) }
    }

    pub fn is_leaf(&self) -> bool {
        self.reach == 1
    }

    /// Nearest first, which is also smallest first.
    pub fn children(self) -> impl DoubleEndedIterator<Item = Child> + Send {
        let count = (self.reach - 1).checked_ilog(self.radix).map_or(0, |top| {
            let full_levels = top as usize * (self.radix - 1);
            full_levels + (self.reach - 1) / self.radix.pow(top)
        });
        (0..count).map(move |index| self.child(index))
    }

    fn child(&self, index: usize) -> Child {
        let place = self.radix.pow((index / (self.radix - 1)) as u32);
        let offset = (index % (self.radix - 1) + 1) * place;
        Child { rank: ahead(self.rank, offset, self.size), subtree: offset..self.reach.min(offset + place) }
    }
}
