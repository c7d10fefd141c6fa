//! Between two ranks, a stage goes to its reader, who writes its own next post there. Its lines are still in that core's
//! cache, which nearly halves the cost where the two share none. A large node has pairs too: a rank for each socket, or the
//! columns of a narrow grid.

use smallvec::SmallVec;

use super::Stage;

/// Each rank brings so many: one to write while it reads another.
const BROUGHT: usize = 2;

#[derive(Default)]
pub(super) struct Exchange {
    /// Each with the stamp of the post in which it came, the latest last.
    held: SmallVec<[(Stage, u64); 2 * BROUGHT]>,
    /// This rank's blocks, wherever they are now.
    pub brought: SmallVec<[u32; BROUGHT]>,
}

impl Exchange {
    pub fn receive(&mut self, stage: Stage, stamp: u64) {
        if self.held.iter().all(|&(held, _)| held != stage) {
            self.held.push((stage, stamp));
        }
    }

    /// One that this rank has done with, given that it has `left` the posts up to there.
    pub fn take(&mut self, left: u64, bring: impl FnOnce() -> Option<Stage>) -> Option<Stage> {
        match self.held.iter().rposition(|&(_, stamp)| stamp <= left) {
            Some(nth) => Some(self.held.remove(nth).0),
            None if self.brought.len() < BROUGHT => bring().inspect(|stage| self.brought.push(stage.block())),
            None => None,
        }
    }
}
