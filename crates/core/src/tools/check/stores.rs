//! The program's own stores to a window, which show as differences from a copy of its memory.
//!
//! A changed byte is a store unless some operation may have written that value. Origins tell of theirs afterwards, so
//! the verdict waits for the next fence or for the window's end, when all have told.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use ferry_datatype::{Buffer, Memory};

use super::State;
use super::access::{Access, Effect, ORDERING_ADVICE};
use super::clock::Clock;
use super::footprint::common;
use super::post::Span;
use super::report::Site;

/// Of one region, and of all a rank's.
const LONGEST_COPY: usize = 16 << 20;
const MOST_COPIED: usize = 64 << 20;
/// Of one window.
const MOST_CHANGES: usize = 32;
const MOST_LINES: usize = 1 << 15;
const MOST_RECENT_WRITES: usize = 1024;
const MOST_RIVALS: usize = 4;
const LINE: usize = 64;
const PAGE: usize = 4096;

#[derive(Default)]
pub(super) struct Stores {
    /// By address, each with a copy of its start.
    regions: BTreeMap<isize, (Buffer, Vec<u8>)>,
    copied: usize,
    /// The call at the latest comparison, and the tick of the one after it.
    pub compared_at: Site,
    since: Option<u64>,
    /// The writes that the copy may not show yet.
    recent: Vec<Arc<Access>>,
    /// The next comparison only brings the copies up to date, as when those were too many.
    pub skips_next: bool,
    changes: VecDeque<Change>,
    /// Some writes since the last verdict are unknown.
    pub is_blind: bool,
    /// Some rank has read the window atomically, or its owner has called `MPI_Win_sync`.
    pub is_polled: bool,
}

struct Line {
    address: isize,
    /// A byte that is accounted for is the same in both.
    old: [u8; LINE],
    new: [u8; LINE],
}

/// What one comparison has found.
struct Change {
    /// In order.
    lines: Vec<Line>,
    between: [Site; 2],
    /// As for an access, and generous at both ends.
    begun: Clock,
    ended: u64,
    seen: u64,
    /// Accesses to those bytes that nothing orders with it.
    rivals: Vec<Arc<Access>>,
}

impl Line {
    fn span(&self) -> Span {
        self.address..self.address + LINE as isize
    }

    /// Its part of a run, by offsets.
    fn part(&self, run: &Span) -> std::ops::Range<usize> {
        common(&self.span(), run)
            .map_or(0..0, |both| both.start.abs_diff(self.address)..both.end.abs_diff(self.address))
    }
}

impl Change {
    fn lines_in(&self, run: &Span) -> std::ops::Range<usize> {
        let first = self.lines.partition_point(|line| line.span().end <= run.start);
        first..self.lines.partition_point(|line| line.address < run.end).max(first)
    }

    fn account_for(&mut self, write: &Access) {
        if !write.effect.writes() || write.lands_after >= self.seen {
            return;
        }
        let footprint = &write.footprint;
        for run in if footprint.is_partial { std::slice::from_ref(&footprint.bounds) } else { &footprint.runs } {
            let lines = self.lines_in(run);
            for line in &mut self.lines[lines] {
                let part = line.part(run);
                if write.quote.is_empty() {
                    line.old[part.clone()].copy_from_slice(&line.new[part]);
                    continue;
                }
                for at in
                    part.filter(|&at| write.quote[(line.address + at as isize - run.start) as usize] == line.new[at])
                {
                    line.old[at] = line.new[at];
                }
            }
        }
    }

    /// From the first to the last changed byte that the access touches within one line.
    fn overlap(&self, access: &Access) -> Option<Span> {
        let in_line = |line: &Line, run| {
            let part = Some(line.part(run)).filter(|part| line.old[part.clone()] != line.new[part.clone()])?;
            let mut changed = part.filter(|&at| line.old[at] != line.new[at]).map(|at| line.address + at as isize);
            let first = changed.next()?;
            Some(first..changed.next_back().unwrap_or(first) + 1)
        };
        let mut runs = access.footprint.runs.iter();
        runs.find_map(|run| self.lines[self.lines_in(run)].iter().find_map(|line| in_line(line, run)))
    }

    fn consider(&mut self, access: &Arc<Access>, rank: usize, is_polled: bool) {
        let is_ordered =
            access.is_local || access.may_precede(&self.begun, is_polled) || access.begun.of(rank) >= self.ended;
        // The standard lets a rank poll for another's store.
        let is_poll = access.effect == Effect::Fetch && !ferry_settings::CHECK_STRICT.get();
        if !is_ordered && !is_poll && self.overlap(access).is_some() {
            let mut rivals = std::mem::take(&mut self.rivals);
            rivals.retain(|rival| self.overlap(rival).is_some());
            rivals.extend((rivals.len() < MOST_RIVALS).then(|| access.clone()));
            self.rivals = rivals;
        }
    }
}

impl Stores {
    pub fn confront(&mut self, access: &Arc<Access>, rank: usize) {
        for change in &mut self.changes {
            change.account_for(access);
            change.consider(access, rank, self.is_polled);
        }
        if access.effect.writes() && self.copied > 0 {
            self.skips_next |= self.recent.len() >= MOST_RECENT_WRITES;
            self.recent.extend((!self.skips_next).then(|| access.clone()));
        }
    }

    /// Brings the copies up to date.
    fn changed_lines(&mut self) -> Vec<Line> {
        let (mut lines, mut page) = (Vec::new(), [0; PAGE]);
        for (memory, copy) in self.regions.values_mut() {
            let start = memory.source().base().addr();
            // The program may have freed it too soon.
            if !copy.is_empty() && !ferry_os::is_readable(start..start + copy.len()) {
                self.copied -= std::mem::take(copy).len();
            }
            for (offset, old) in (0..).step_by(PAGE).zip(copy.chunks_mut(PAGE)) {
                let new = &mut page[..old.len()];
                memory.source().pack(offset, new);
                if old == new {
                    continue;
                }
                let pairs = old.chunks(LINE).zip(new.chunks(LINE)).zip((start + offset..).step_by(LINE));
                for ((old, new), address) in pairs.filter(|((old, new), _)| old != new).take(MOST_LINES - lines.len()) {
                    let mut line = Line { address: address as isize, old: [0; LINE], new: [0; LINE] };
                    line.old[..old.len()].copy_from_slice(old);
                    line.new[..new.len()].copy_from_slice(new);
                    lines.push(line);
                }
                old.copy_from_slice(new);
            }
        }
        lines.sort_by_key(|line| line.address);
        lines
    }

    fn keep(&mut self, change: Change) {
        self.changes.push_back(change);
        while self.changes.len() > MOST_CHANGES
            || self.changes.iter().map(|it| it.lines.len()).sum::<usize>() > MOST_LINES
        {
            self.changes.remove(self.changes.iter().position(|change| change.rivals.is_empty()).unwrap_or(0));
        }
    }
}

fn span_of(memory: &Buffer) -> Span {
    let start = memory.source().base().addr() as isize;
    start..start + memory.len() as isize
}

impl State {
    /// With `is_private`, no other process stores to the memory.
    pub(super) fn expose(&mut self, key: usize, memory: Buffer, is_private: bool) {
        // What is written through one window would look like a store in the other.
        let others: Vec<_> = self.exposed.meeting(&span_of(&memory)).copied().collect();
        others.iter().for_each(|&other| self.stop_comparing(other));
        let room = MOST_COPIED - self.windows.values().map(|window| window.own.stores.copied).sum::<usize>();
        let (span, len) = (span_of(&memory), memory.len().min(LONGEST_COPY).min(room));
        let is_copied = is_private
            && others.is_empty()
            && self.windows.iter().all(|(&other, window)| other == key || common(&window.allocated, &span).is_none())
            && memory.source().memory() == Memory::Host
            && ferry_os::is_readable(span.start as usize..span.start as usize + len);
        let Some(window) = self.windows.get_mut(&key).filter(|_| !span.is_empty()) else { return };
        let mut copy = vec![0; if is_copied { len } else { 0 }];
        memory.source().pack(0, &mut copy);
        self.exposed.insert(&span, key as u64, key);
        window.own.stores.copied += copy.len();
        window.own.stores.regions.insert(span.start, (memory, copy));
    }

    /// Takes out the region that starts at `base`, or all.
    pub(super) fn withdraw(&mut self, key: usize, base: Option<isize>) {
        let Some(window) = self.windows.get_mut(&key) else { return };
        let (Stores { regions, copied, .. }, meant) =
            (&mut window.own.stores, base.unwrap_or(0)..=base.unwrap_or(isize::MAX));
        for (_, (memory, copy)) in regions.extract_if(meant, |_, _| true) {
            *copied -= copy.len();
            self.exposed.remove(&span_of(&memory), key as u64);
        }
    }

    pub(super) fn stop_comparing(&mut self, key: usize) {
        let Some(window) = self.windows.get_mut(&key) else { return };
        if std::mem::take(&mut window.own.stores.copied) > 0 {
            window.own.stores.regions.values_mut().for_each(|(_, copy)| *copy = Vec::new());
        }
    }

    /// Call it before the clock ticks for a call.
    pub(super) fn look_for_stores(&mut self, site: Site) {
        if self.windows.is_empty() {
            return;
        }
        let (rank, now, begun) = (site.rank, self.clock.of(site.rank) + 1, self.stamp());
        self.comparing.refill();
        for own in self.windows.values_mut().map(|window| &mut window.own) {
            let stores = &mut own.stores;
            if !self.comparing.spend(stores.copied + PAGE * stores.regions.len()) {
                self.news += u64::from(stores.since.is_none());
                stores.since.get_or_insert(now);
                continue;
            }
            let (lines, ended) = (stores.changed_lines(), stores.since.take().unwrap_or(now));
            let between = [std::mem::replace(&mut stores.compared_at, site), site];
            if !std::mem::take(&mut stores.skips_next) && !lines.is_empty() {
                let mut change = Change { lines, between, begun: begun.clone(), ended, seen: now, rivals: Vec::new() };
                stores.recent.iter().for_each(|write| change.account_for(write));
                change.lines.retain(|line| line.old != line.new);
                if let (Some(first), Some(last)) = (change.lines.first(), change.lines.last()) {
                    let bounds = first.address..last.span().end;
                    own.history
                        .iter()
                        .flat_map(|index| index.meeting(&bounds))
                        .for_each(|it| change.consider(it, rank, stores.is_polled));
                    stores.keep(change);
                    self.news += 1;
                }
            }
            stores.recent.retain(|write| write.may_linger && !write.precedes(&self.clock));
            // The older ones have long since landed.
            stores.recent.drain(..stores.recent.len().saturating_sub(MOST_RECENT_WRITES / 2));
        }
    }

    /// For those that were seen by the tick of the meeting. Other threads may have seen writes of the next epoch since.
    pub(super) fn judge_stores(&mut self, key: usize, tick: u64) {
        let Some(own) = self.windows.get_mut(&key).map(|window| &mut window.own) else { return };
        let (changes, was_blind) = (std::mem::take(&mut own.stores.changes), std::mem::take(&mut own.stores.is_blind));
        own.stores.skips_next |= was_blind;
        for change in changes.iter().filter(|change| !was_blind && change.seen <= tick) {
            let Some((rival, bytes)) = change.rivals.iter().find_map(|it| Some((it, change.overlap(it)?))) else {
                continue;
            };
            let [after, before] = change.between;
            let parties =
                [(rival.site, rival.effect.deed()), (after, "stores to them after"), (before, "does so before")];
            self.reports.fault(own.headline(bytes, before.rank), &parties, ORDERING_ADVICE);
        }
    }
}
