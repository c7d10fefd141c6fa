//! The origin's side of a window. It follows each access, and tells the target of it once that is complete.

use std::collections::BTreeMap;

use ferry_datatype::Datatype;

use super::access::{Access, Effect, LONGEST_FLAG};
use super::footprint::Footprint;
use super::letters::Letter;
use super::target::slots;
use super::typed::TYPE_ADVICE;
use super::watched::key;
use super::{Operation, State, Typed, Visit};
use crate::window::Window;

/// Of one window. Later accesses go unchecked until some are complete.
const MOST_PENDING: usize = 16384;
/// The target is told the bytes of a put no longer than this.
const LONGEST_QUOTED: usize = 4096;

pub struct RemoteAccess {
    pub(super) window: usize,
    pub(super) target: usize,
    displacement: isize,
    count: usize,
    datatype: Datatype,
    effect: Effect,
    pub(super) len: usize,
    /// From the start of the call until its end.
    pub(super) described: Option<Access>,
    place: u64,
}

impl RemoteAccess {
    pub fn new(
        window: &Window,
        target: usize,
        displacement: isize,
        count: usize,
        datatype: Datatype,
        effect: Effect,
    ) -> Self {
        let len = count.saturating_mul(datatype.size());
        Self { window: key(window), target, displacement, count, datatype, effect, len, described: None, place: 0 }
    }
}

/// A window's accesses, by target and place.
#[derive(Default)]
pub(super) struct Incomplete {
    /// The serials of the operations that still use their buffers.
    pub unreleased: BTreeMap<(usize, u64), u64>,
    /// Those that the target is yet to hear of.
    pub untold: BTreeMap<(usize, u64), Access>,
}

fn within(target: Option<usize>) -> std::ops::RangeInclusive<(usize, u64)> {
    (target.unwrap_or(0), 0)..=(target.unwrap_or(usize::MAX), u64::MAX)
}

impl State {
    pub(super) fn release_all(&mut self, key: usize, target: Option<usize>, latest: u64, visit: Visit) {
        let Some(window) = self.windows.get_mut(&key) else { return };
        let done: Vec<_> =
            window.incomplete.unreleased.extract_if(within(target), |&(_, place), _| place <= latest).collect();
        let polled = window.targets_that(target, |known| std::mem::take(&mut known.is_polled));
        done.into_iter().for_each(|(_, serial)| self.finish_serial(serial, visit));
        polled.into_iter().for_each(|target| self.exchange(key, target, 0, slots::FLAGS));
    }

    pub(super) fn complete_all(
        &mut self,
        key: usize,
        target: Option<usize>,
        latest: u64,
        may_linger: bool,
        visit: Visit,
    ) {
        self.release_all(key, target, latest, visit);
        let Some(window) = self.windows.get_mut(&key) else { return };
        let done: Vec<_> =
            window.incomplete.untold.extract_if(within(target), |&(_, place), _| place <= latest).collect();
        let missed = window.targets_that(target, |known| std::mem::take(&mut known.has_missed_accesses));
        for ((target, _), access) in done {
            self.write_to(key, target, &Letter::Access(Access { ended: visit.tick, may_linger, ..access }));
        }
        missed.into_iter().for_each(|target| self.write_to(key, target, &Letter::Missed));
    }

    /// Looks at an access that is about to start. Returns whether to follow it, as with any other operation.
    pub(super) fn admit_access(&mut self, operation: &mut Operation, visit: Visit) -> bool {
        let Operation { access: Some(access), sides: [reads, writes], .. } = operation else { return true };
        self.news -= 1;
        let len = if access.effect == Effect::Write { access.len.min(reads.len()) } else { access.len };
        let typed = Typed::of(&access.datatype, len);
        for block in reads.blocks.iter().chain(&writes.blocks).filter(|block| block.len() >= len) {
            let own = Typed::of(block.source().datatype(), len);
            if own.differs_from(typed) {
                let headline = format_args!("{len} bytes are {own} at the origin and {typed} at the target");
                self.reports.fault(headline, &[(visit.site, "moves them in")], TYPE_ADVICE);
            }
        }
        let (footprint, twice) = Footprint::of_items(access.count, &access.datatype, len);
        if twice.is_some() && access.effect.writes() {
            let advice = "the target's datatype must not name any byte twice";
            self.reports.fault("bytes of a window are written twice", &[(visit.site, "writes them in")], advice);
        }
        let (begun, key, target) = (self.stamp(), access.window, access.target);
        let Some(window) = self.windows.get_mut(&key).filter(|window| target < window.group.size()) else {
            return false;
        };
        let is_passive = window.is_passive(target);
        let is_followed = window.incomplete.untold.len().max(window.incomplete.unreleased.len()) < MOST_PENDING;
        window.epochs.has_accessed = true;
        window.own.stores.is_blind |= !is_followed && !writes.blocks.is_empty();
        let known = window.targets.entry(target).or_default();
        known.has_missed_accesses |= !is_followed;
        known.is_polled |= is_passive && access.effect.is_atomic() && !writes.blocks.is_empty();
        let is_flag = is_passive && access.effect.writes() && len <= LONGEST_FLAG;
        if is_flag && std::mem::replace(&mut known.flagged, self.news) != self.news {
            self.exchange(key, target, slots::FLAGS, 0);
        }
        let mut quote = Vec::new();
        let is_plain = access.effect == Effect::Write && access.datatype.is_dense(access.count);
        if is_plain && len <= LONGEST_QUOTED && reads.can_be_read() {
            quote.resize(len, 0);
            reads.blocks.iter().for_each(|block| block.source().pack(0, &mut quote));
        }
        let (site, effect, displacement) = (visit.site, access.effect, access.displacement);
        let described = Access { site, effect, typed, begun, displacement, footprint, quote, ..Access::default() };
        access.described = is_followed.then_some(described);
        is_followed
    }

    /// It gets its place among the flushes of other threads only now that it has started.
    pub(super) fn record_access(&mut self, operation: &mut Operation) {
        let Some(access) = &mut operation.access else { return };
        if let (Some(window), Some(described)) = (self.windows.get_mut(&access.window), access.described.take()) {
            access.place = self.operations.next_serial();
            window.incomplete.unreleased.insert((access.target, access.place), operation.serial);
            window.incomplete.untold.insert((access.target, access.place), described);
        }
    }

    /// An access that brings data back is complete at its target too.
    pub(super) fn finish_access(&mut self, operation: &Operation, visit: Visit) {
        let Some(&RemoteAccess { window: key, target, effect, place, .. }) = operation.access.as_ref() else { return };
        let Some(window) = self.windows.get_mut(&key) else { return };
        let is_by_request = window.incomplete.unreleased.remove(&(target, place)).is_some();
        let has_fetched = !operation.sides[1].blocks.is_empty();
        let Some(access) = has_fetched.then(|| window.incomplete.untold.remove(&(target, place))).flatten() else {
            return;
        };
        self.write_to(key, target, &Letter::Access(Access { ended: visit.tick, may_linger: true, ..access }));
        if is_by_request && effect.is_atomic() {
            self.exchange(key, target, 0, slots::FLAGS);
        }
    }
}
