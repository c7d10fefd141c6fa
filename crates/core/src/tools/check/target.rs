//! The target's side of a window: the recent accesses to its memory, and the clocks that locks and flags hand on.

use std::collections::VecDeque;
use std::ops::RangeInclusive;
use std::sync::Arc;

use super::access::{Access, Effect, ORDERING_ADVICE};
use super::clock::Clock;
use super::footprint::{Footprint, Index};
use super::post::Span;
use super::report::Reports;
use super::stores::Stores;
use super::{Operation, State};

/// The bytes that a window's history may take.
const MOST_REMEMBERED: usize = 4 << 20;

/// The clocks that a target keeps for others, as bits.
pub(super) mod slots {
    /// Of all unlocks of each kind.
    pub const EXCLUSIVE: u8 = 1;
    pub const SHARED: u8 = 2;
    /// Of all short writes in passive epochs, since whoever polls may have seen them.
    pub const FLAGS: u8 = 4;
    /// The target's own.
    pub const OWN: u8 = 8;
}

pub(super) struct Target {
    base: isize,
    unit: isize,
    /// Those that only read, and those that write.
    pub history: [Index<Arc<Access>>; 2],
    oldest_first: VecDeque<(u64, Arc<Access>)>,
    weight: usize,
    serial: u64,
    slots: [Clock; 3],
    pub stores: Stores,
}

impl Target {
    pub fn new(base: isize, unit: isize, clock: &Clock) -> Self {
        let (history, oldest_first, weight, serial, stores) = Default::default();
        Self { base, unit, history, oldest_first, weight, serial, slots: [(); _].map(|()| clock.before_all()), stores }
    }

    pub fn offer_with_flags(&mut self, clock: &Clock) {
        self.slots[slots::FLAGS.ilog2() as usize].merge(clock);
        self.stores.is_polled = true;
    }

    /// Adds `clock` to the slots that it `gives` to, and then those that it `takes` to the reply.
    pub fn trade(&mut self, clock: &Clock, gives: u8, takes: u8, reply: &mut Clock) {
        for (nth, slot) in self.slots.iter_mut().enumerate() {
            if gives >> nth & 1 == 1 {
                slot.merge(clock);
            }
            if takes >> nth & 1 == 1 {
                reply.merge(slot);
            }
        }
    }

    pub fn headline(&self, Span { start, end }: Span, rank: usize) -> String {
        match self.base {
            0 => format!("race on {} bytes at {start:#x} in rank {rank}'s window", end - start),
            base => format!("race on bytes {} to {} of rank {rank}'s window", start - base, end - base - 1),
        }
    }

    /// For one that an origin has told of, whose footprint starts at its displacement.
    pub fn record_remote(&mut self, mut access: Access, rank: usize, reports: &mut Reports) {
        access.footprint.shift(self.base.wrapping_add(access.displacement.wrapping_mul(self.unit)));
        self.record(access, rank, reports);
    }

    fn record(&mut self, access: Access, rank: usize, reports: &mut Reports) {
        self.stores.is_polled |= access.effect == Effect::Fetch;
        let (writes, access) = (usize::from(access.effect.writes()), Arc::new(access));
        let near = self.history[1 - writes..].iter().flat_map(|index| index.meeting(&access.footprint.bounds));
        let mut rivals = near.filter(|other| access.races_with(other, self.stores.is_polled));
        if let Some((other, both)) = rivals.find_map(|other| Some((other, access.footprint.overlap(&other.footprint)?)))
        {
            let parties = [other, &access].map(|it| (it.site, it.effect.deed()));
            let advice = match access.effect.is_atomic() && other.effect.is_atomic() {
                true => "accumulates are atomic only where they use the same predefined type, with the same boundaries",
                false if access.site.rank == other.site.rank => "put a flush, an unlock or a fence between the two",
                false => ORDERING_ADVICE,
            };
            reports.fault(self.headline(both, rank), &parties, advice);
        }
        drop(rivals);
        self.stores.confront(&access, rank);
        (self.serial, self.weight) = (self.serial + 1, self.weight + access.weight());
        self.history[writes].insert(&access.footprint.bounds, self.serial, access.clone());
        self.oldest_first.push_back((self.serial, access));
        while self.weight > MOST_REMEMBERED {
            self.forget_oldest();
        }
    }

    fn forget_oldest(&mut self) {
        let Some((serial, access)) = self.oldest_first.pop_front() else { return };
        self.history[usize::from(access.effect.writes())].remove(&access.footprint.bounds, serial);
        self.weight -= access.weight();
    }

    /// For a clock that all members have caught up with.
    pub fn forget_before(&mut self, clock: &Clock) {
        while self.oldest_first.front().is_some_and(|(_, access)| access.precedes(clock)) {
            self.forget_oldest();
        }
    }
}

impl State {
    /// For an operation whose buffers may lie in windows. It follows whatever its end follows, such as its message's send.
    pub(super) fn record_local_accesses(&mut self, operation: &Operation, ticks: RangeInclusive<u64>, written: usize) {
        for (side, (effect, len)) in operation.sides.iter().zip([(Effect::Read, usize::MAX), (Effect::Write, written)])
        {
            let mut keys: Vec<_> = self.exposed.meeting(&side.footprint.bounds).copied().collect();
            keys.dedup();
            for key in keys {
                let (site, footprint, begun) =
                    (operation.site, Footprint::of_blocks(&side.blocks, len).0, self.stamp());
                let Some(window) = self.windows.get_mut(&key) else { continue };
                // Whoever has got a message knows that it has been read, before its sender does.
                let ends_unseen = operation.is_freed || effect == Effect::Read && operation.access.is_none();
                let (lands_after, ended) = (*ticks.start(), if ends_unseen { *ticks.start() } else { *ticks.end() });
                let access =
                    Access { site, effect, begun, ended, lands_after, footprint, is_local: true, ..Access::default() };
                window.own.record(access, site.rank, &mut self.reports);
            }
        }
    }
}
