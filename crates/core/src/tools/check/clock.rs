//! Vector clocks. A rank's own entry counts its calls, and the others say which calls of theirs are known to be past.

use super::post::wire;

#[derive(Clone, Default)]
pub(super) struct Clock {
    ticks: Vec<u64>,
}

wire!(Clock { ticks });

impl Clock {
    pub fn zero(ranks: usize) -> Self {
        Self { ticks: vec![0; ranks] }
    }

    pub fn before_all(&self) -> Self {
        Self::zero(self.ticks.len())
    }

    pub fn after_all(&self) -> Self {
        Self { ticks: vec![u64::MAX; self.ticks.len()] }
    }

    pub fn weight(&self) -> usize {
        size_of_val(&*self.ticks)
    }

    pub fn of(&self, rank: usize) -> u64 {
        self.ticks[rank]
    }

    pub fn tick(&mut self, rank: usize) -> u64 {
        self.ticks[rank] += 1;
        self.ticks[rank]
    }

    pub fn merge(&mut self, other: &Clock) {
        self.ticks.iter_mut().zip(&other.ticks).for_each(|(own, &theirs)| *own = theirs.max(*own));
    }
}
