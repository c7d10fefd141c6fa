//! An access to a window's memory, as its target knows it, and when two of them race.

use super::Typed;
use super::clock::Clock;
use super::footprint::Footprint;
use super::post::{Wire, wire};
use super::report::Site;

/// A write no longer than this may be a flag that some rank polls.
pub(super) const LONGEST_FLAG: usize = 64;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Effect {
    #[default]
    Read,
    Write,
    /// An accumulate with `MPI_NO_OP`.
    Fetch,
    Update,
}

impl Effect {
    pub(super) fn writes(self) -> bool {
        matches!(self, Effect::Write | Effect::Update)
    }

    pub(super) fn is_atomic(self) -> bool {
        matches!(self, Effect::Fetch | Effect::Update)
    }

    pub(super) fn deed(self) -> &'static str {
        ["reads them in", "writes them in", "fetches them in", "updates them in"][self as usize]
    }
}

impl Wire for Effect {
    fn put(&self, out: &mut Vec<u8>) {
        (*self as u8).put(out);
    }

    fn take(from: &mut &[u8]) -> Self {
        [Effect::Read, Effect::Write, Effect::Fetch, Effect::Update][usize::from(u8::take(from))]
    }
}

#[derive(Default)]
pub(super) struct Access {
    pub site: Site,
    pub effect: Effect,
    pub typed: Typed,
    /// It follows what this clock shows, and precedes what knows of its rank's tick `ended`.
    pub begun: Clock,
    pub ended: u64,
    /// A tick that the target had reached before it started, whether or not anything orders the two.
    pub lands_after: u64,
    pub displacement: isize,
    pub footprint: Footprint,
    /// What a put writes, where the origin has said.
    pub quote: Vec<u8>,
    /// Its data may still be on the way.
    pub may_linger: bool,
    /// It uses the window's memory as a buffer.
    pub is_local: bool,
}

wire!(Access { site, effect, typed, begun, ended, lands_after, displacement, footprint, quote, may_linger, is_local });

pub(super) const ORDERING_ADVICE: &str = "complete one (fence, flush or unlock) and then synchronise with the other \
    (fence, barrier or message); or use exclusive locks, or accumulates";

impl Access {
    pub fn precedes(&self, clock: &Clock) -> bool {
        clock.of(self.site.rank) >= self.ended
    }

    /// In a window that is polled, a flag may be seen to have landed before its origin has completed it.
    pub fn may_precede(&self, clock: &Clock, is_polled: bool) -> bool {
        let is_flag =
            is_polled && self.effect.writes() && !self.is_local && self.footprint.bounds.len() <= LONGEST_FLAG;
        self.precedes(clock) || is_flag && clock.of(self.site.rank) >= self.begun.of(self.site.rank)
    }

    pub fn races_with(&self, other: &Access, is_polled: bool) -> bool {
        // Atomicity holds element by element, and one origin's accumulates keep their order.
        let are_alike = self.has_elements_of(other) || self.site.rank == other.site.rank;
        let are_atomic = self.effect.is_atomic() && other.effect.is_atomic() && are_alike;
        let is_polled = is_polled && self.site.rank != other.site.rank;
        let are_ordered = self.may_precede(&other.begun, is_polled) || other.may_precede(&self.begun, is_polled);
        !(are_atomic || self.is_local && other.is_local || are_ordered)
    }

    fn has_elements_of(&self, other: &Access) -> bool {
        let is_out_of_step = match (&*self.footprint.runs, &*other.footprint.runs) {
            ([own], [theirs]) => self.typed.cuts_element_of(other.typed, own.start.abs_diff(theirs.start)),
            _ => false,
        };
        !is_out_of_step && !self.typed.element_differs_from(other.typed)
    }

    pub fn weight(&self) -> usize {
        size_of::<Self>() + self.begun.weight() + size_of_val(&*self.footprint.runs) + self.quote.len()
    }
}
