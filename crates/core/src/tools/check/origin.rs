//! The origin's side of a window. It tells the target of each access once that is complete, and takes part in whatever
//! orders accesses: fences, the signals of active epochs, locks, and flags.

use std::collections::BTreeMap;
use std::sync::Arc;

use ferry_datatype::{Buffer, Datatype};
use ferry_engine::{Outcome, Peer};
use rustc_hash::FxHashMap;

use super::footprint::Footprint;
use super::messages::TYPE_ADVICE;
use super::post::{self, Span, Wire};
use super::report::Site;
use super::target::{self, Access, Effect, Exchange, LONGEST_FLAG, Letter, Target, slots};
use super::{Boxed, Checker, Errand, Meeting, Operation, State, Typed, Visit};
use crate::comm::Comm;
use crate::group::Group;
use crate::progress::Route;
use crate::window::{Flavor, Window};

/// Of one window. Later accesses go unchecked until some are complete.
const MOST_PENDING: usize = 16384;
/// After so many letters to a target, the origin waits until they have been read.
const MOST_UNREAD: usize = 1024;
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

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Lock {
    Exclusive,
    Shared,
    /// `MPI_MODE_NOCHECK`, which orders nothing.
    Assumed,
}

/// `None` stands for all targets.
pub enum Synchronisation {
    Fence { has_assertions: bool },
    Post(Arc<Group>),
    Start(Arc<Group>),
    Complete,
    Wait,
    Lock(Option<usize>, Lock),
    Unlock(Option<usize>),
    Flush(Option<usize>),
    FlushLocal(Option<usize>),
    Sync,
    Free,
}

pub(super) struct Watched {
    pub own: Target,
    pub context: u64,
    pub group: Arc<Group>,
    meeting: Meeting,
    pub is_shared: bool,
    /// The memory that MPI has allocated for it on this host, to which any of the host's members may store.
    pub allocated: Span,
    /// By target and place: the serials of the operations that still use their buffers, and the accesses that the target is yet to hear of.
    unreleased: BTreeMap<(usize, u64), u64>,
    untold: BTreeMap<(usize, u64), Access>,
    pub targets: FxHashMap<usize, Acquaintance>,
    locks: FxHashMap<Option<usize>, Lock>,
    /// The ranks of `MPI_Win_post`'s group, and of `MPI_Win_start`'s.
    origins: Vec<usize>,
    started: Vec<usize>,
    has_accessed: bool,
    /// A fence that ended no epoch, a lock straight after it, and the news at the latest of them or at the unlock.
    nesting: Option<(Site, Option<Site>, u64)>,
    exchanges: i32,
}

#[derive(Default)]
pub(super) struct Acquaintance {
    /// The latest tick that it is known to have reached, and its entry in this rank's clock at its latest head start.
    pub reached: u64,
    pub awaited_after: u64,
    unread: usize,
    /// The news when it last got this rank's clock with a flag.
    flagged: u64,
    /// A pending operation may fetch a flag from it.
    is_polled: bool,
    has_missed_accesses: bool,
}

fn key(window: &Window) -> usize {
    std::ptr::from_ref(window).addr()
}

fn within(target: Option<usize>) -> std::ops::RangeInclusive<(usize, u64)> {
    (target.unwrap_or(0), 0)..=(target.unwrap_or(usize::MAX), u64::MAX)
}

impl Watched {
    fn is_passive(&self, target: usize) -> bool {
        self.locks.contains_key(&None) || self.locks.contains_key(&Some(target))
    }

    fn ranks_of(&self, group: &Group) -> Vec<usize> {
        group.peers().filter_map(|peer| self.group.rank_of(peer)).collect()
    }

    fn all_or(&self, target: Option<usize>) -> std::ops::Range<usize> {
        target.map_or(0..self.group.size(), |target| target..target + 1)
    }

    pub fn rank(&self) -> usize {
        self.group.rank().expect("a rank is in its windows")
    }
}

impl Checker {
    /// Libraries such as ARMCI flush far more often than they access, and such a call is not worth a visit.
    pub fn is_idle_flush(&self, window: &Window, how: &Synchronisation) -> bool {
        let is_idle = |it: &Watched| {
            let is_local = matches!(how, Synchronisation::FlushLocal(_));
            it.unreleased.is_empty()
                && (is_local || it.untold.is_empty())
                && it.targets.values().all(|target| !target.is_polled && !target.has_missed_accesses)
        };
        matches!(how, Synchronisation::Flush(_) | Synchronisation::FlushLocal(_))
            && self.state.lock().windows.get(&key(window)).is_some_and(is_idle)
    }
}

impl Visit {
    /// For a window that has just been made, with this rank's memory in it.
    pub fn open(self, window: &Window, comm: &Comm, memory: Option<Buffer>, unit: usize) {
        let mut meeting = Meeting::barrier(comm);
        self.checker.with(|state| {
            state.number(&mut meeting);
            let Some(group) = meeting.members().cloned() else { return state.is_in_the_dark = true };
            let base = memory.as_ref().map_or(0, |memory| memory.source().base().addr() as isize);
            let (unreleased, untold, targets, locks, origins, started, has_accessed, nesting, exchanges) =
                Default::default();
            let (context, is_shared) = (meeting.move_apart(), window.flavor() == Flavor::Shared);
            let mut own = Target::new(base, unit as isize, &state.clock);
            own.stores.compared_at = self.site;
            // Many programs fill their own array straight after this call, and count on being the first.
            own.stores.skips_next = window.flavor() == Flavor::Created && !ferry_settings::CHECK_STRICT.get();
            let watched = Watched {
                own,
                context,
                group,
                meeting,
                is_shared,
                allocated: window.allocated().map_or(0..0, |all| all.start as isize..all.end as isize),
                unreleased,
                untold,
                targets,
                locks,
                origins,
                started,
                has_accessed,
                nesting,
                exchanges,
            };
            state.windows.insert(key(window), watched);
            memory.into_iter().for_each(|memory| state.expose(key(window), memory, !is_shared));
            let endpoint = state.runtime.progress.first_endpoint();
            state.errands.push(Errand::Spawn(endpoint, Box::pin(target::serve(self.checker, key(window), context))));
            state.meet(key(window), self);
        });
    }

    pub fn attach(self, window: &Window, memory: Buffer) {
        self.checker.with(|state| state.expose(key(window), memory, true));
    }

    pub fn detach(self, window: &Window, base: usize) {
        self.checker.with(|state| state.withdraw(key(window), Some(base as isize)));
    }

    /// This rank may store to the memory of a target, or of all. So a change there is no longer that target's own.
    pub fn share(self, window: &Window, target: Option<usize>) {
        self.checker.with(|state| {
            let Some(watched) = state.windows.get(&key(window)).filter(|watched| !watched.is_shared) else { return };
            let (own, targets) = (watched.rank(), watched.all_or(target));
            targets.filter(|&it| it != own).for_each(|target| state.write_to(key(window), target, &Letter::Shared));
        });
    }

    /// For a window on memory that is not all there.
    pub fn leave_unread(self, window: &Window) {
        self.checker.with(|state| state.stop_comparing(key(window)));
    }

    /// Whether a memory tool has nothing against a window on this memory.
    pub fn exists(self, memory: Buffer) -> bool {
        let mut operation = Operation::default();
        (operation.sides[0].blocks, operation.site) = (vec![memory], self.site);
        self.checker.with(|state| state.survey(&mut operation) && state.check_addressable(&operation.sides[0], self))
    }

    /// `run` makes the call, and tells whether that has succeeded.
    pub fn synchronise(self, window: &Window, how: Synchronisation, run: impl FnOnce() -> bool) {
        let (key, checker) = (key(window), self.checker);
        // Other threads may start more during the call.
        let latest = checker.with(|state| {
            state.before(key, &how, self);
            state.operations.next_serial()
        });
        if !run() {
            return;
        }
        checker.with(|state| state.after(key, &how, latest, self));
        if matches!(how, Synchronisation::Fence { .. } | Synchronisation::Free) {
            checker.with(|state| state.meet(key, self));
            checker.with(|state| state.settle(key, self.tick, matches!(how, Synchronisation::Free)));
        }
        checker.complete_orphans(Some(self));
    }
}

impl State {
    fn meet(&mut self, key: usize, visit: Visit) {
        let Some(mut meeting) = self.windows.get(&key).map(|window| window.meeting.clone()) else { return };
        self.convene(&mut meeting, visit);
        self.adjourn(&meeting, true);
    }

    /// All members have met, and each had its letters read before that.
    fn settle(&mut self, key: usize, tick: u64, is_freed: bool) {
        self.judge_stores(key, tick);
        let Some(window) = self.windows.get_mut(&key) else { return };
        window.own.forget_before(&self.clock);
        if is_freed {
            let own = window.rank();
            self.write_to(key, own, &Letter::Stop);
            self.windows.remove(&key);
        }
    }

    /// Passes this rank's clock on, ahead of what lets others go on.
    fn before(&mut self, key: usize, how: &Synchronisation, visit: Visit) {
        let Some(window) = self.windows.get_mut(&key) else { return };
        let (ranks, tag) = match how {
            Synchronisation::Post(origins) => (window.ranks_of(origins), target::POSTED),
            Synchronisation::Complete => (window.started.clone(), target::COMPLETED),
            &Synchronisation::Unlock(target) => {
                let slot = match window.locks.get(&target) {
                    Some(Lock::Exclusive) => slots::EXCLUSIVE,
                    Some(Lock::Shared) => slots::SHARED,
                    _ => return,
                };
                return window.all_or(target).for_each(|target| self.exchange(key, target, slot, 0));
            }
            // Ranks that share memory may pass flags by plain loads and stores.
            Synchronisation::Sync if window.is_shared => return self.exchange(key, 0, slots::FLAGS, slots::FLAGS),
            // Whoever polls this rank's memory may see a flag that it stores next.
            Synchronisation::Sync => return window.own.offer_with_flags(&self.clock),
            Synchronisation::Free => return self.withdraw(key, None),
            _ => return,
        };
        let (endpoint, envelope) =
            (visit.checker.runtime.progress.first_endpoint(), post::envelope(window.context, window.rank(), tag));
        for rank in ranks {
            post::send(Route { endpoint, peer: window.group.peer(rank), envelope }, &self.clock.encode());
        }
    }

    fn after(&mut self, key: usize, how: &Synchronisation, latest: u64, visit: Visit) {
        self.check_nesting(key, how, visit);
        let Some(window) = self.windows.get_mut(&key) else { return };
        match *how {
            Synchronisation::Post(ref origins) => window.origins = window.ranks_of(origins),
            Synchronisation::Start(ref targets) => {
                window.started = window.ranks_of(targets);
                window.started.clone().into_iter().for_each(|rank| self.learn(key, rank, target::POSTED));
            }
            Synchronisation::Wait => {
                std::mem::take(&mut window.origins)
                    .into_iter()
                    .for_each(|rank| self.learn(key, rank, target::COMPLETED));
            }
            Synchronisation::Lock(target, lock) => {
                window.locks.insert(target, lock);
                let wanted = if lock == Lock::Exclusive { slots::EXCLUSIVE | slots::SHARED } else { slots::EXCLUSIVE };
                let targets = window.all_or(target).filter(|_| lock != Lock::Assumed);
                targets.for_each(|target| self.exchange(key, target, 0, wanted));
            }
            Synchronisation::Sync => {}
            Synchronisation::FlushLocal(target) => self.release_all(key, target, latest, visit),
            Synchronisation::Flush(target) => self.complete_all(key, target, latest, false, visit),
            Synchronisation::Unlock(target) => {
                window.locks.remove(&target);
                self.complete_all(key, target, latest, false, visit);
            }
            Synchronisation::Complete => {
                window.started.clear();
                self.complete_all(key, None, latest, true, visit);
            }
            Synchronisation::Fence { .. } | Synchronisation::Free => {
                self.complete_all(key, None, latest, false, visit);
                let targets = self.windows[&key].targets.iter();
                let unread: Vec<_> = targets.filter(|(_, it)| it.unread > 0).map(|(&rank, _)| rank).collect();
                unread.into_iter().for_each(|target| self.exchange(key, target, 0, 0));
            }
        }
    }

    /// A fence only opens an epoch if accesses follow. So this looks for fences that can have had no other purpose.
    fn check_nesting(&mut self, key: usize, how: &Synchronisation, Visit { site, .. }: Visit) {
        let (Some(window), news) = (self.windows.get_mut(&key), self.news) else { return };
        let has_accessed = window.has_accessed;
        window.nesting = match (how, window.nesting.filter(|nesting| nesting.2 + 1 == news)) {
            (Synchronisation::Fence { has_assertions: false }, Some((fence, Some(lock), _))) if has_accessed => {
                let parties = [(lock, "locks in"), (fence, "opens the other in"), (site, "closes it in")];
                let advice = "drop the lock or the fences; or give the first fence MPI_MODE_NOSUCCEED";
                self.reports.warning("a lock's epoch lies within that of two fences", &parties, advice);
                None
            }
            (Synchronisation::Fence { has_assertions: false }, _) if !has_accessed => Some((site, None, news)),
            (Synchronisation::Lock(..), Some((fence, lock, _))) => Some((fence, lock.or(Some(site)), news)),
            (Synchronisation::Unlock(_) | Synchronisation::Flush(_), Some((fence, lock, _))) => {
                Some((fence, lock, news))
            }
            _ => None,
        };
        window.has_accessed &= !matches!(how, Synchronisation::Fence { .. });
    }

    fn release_all(&mut self, key: usize, target: Option<usize>, latest: u64, visit: Visit) {
        let Some(window) = self.windows.get_mut(&key) else { return };
        let done: Vec<_> = window.unreleased.extract_if(within(target), |&(_, place), _| place <= latest).collect();
        let polled = window.targets.iter_mut().filter(|(rank, _)| target.is_none_or(|target| target == **rank));
        let polled: Vec<_> =
            polled.filter_map(|(&rank, it)| std::mem::take(&mut it.is_polled).then_some(rank)).collect();
        done.into_iter().for_each(|(_, serial)| self.finish_serial(serial, visit));
        polled.into_iter().for_each(|target| self.exchange(key, target, 0, slots::FLAGS));
    }

    fn complete_all(&mut self, key: usize, target: Option<usize>, latest: u64, may_linger: bool, visit: Visit) {
        self.release_all(key, target, latest, visit);
        let Some(window) = self.windows.get_mut(&key) else { return };
        let done: Vec<_> = window.untold.extract_if(within(target), |&(_, place), _| place <= latest).collect();
        let missed = window.targets.iter_mut().filter(|(rank, _)| target.is_none_or(|target| target == **rank));
        let missed: Vec<_> =
            missed.filter_map(|(&rank, it)| std::mem::take(&mut it.has_missed_accesses).then_some(rank)).collect();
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
        let is_followed = window.untold.len().max(window.unreleased.len()) < MOST_PENDING;
        window.has_accessed = true;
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
        let described = Access::new(visit.site, access.effect, typed, begun, access.displacement, footprint, quote);
        access.described = is_followed.then_some(described);
        is_followed
    }

    /// It gets its place among the flushes of other threads only now that it has started.
    pub(super) fn record_access(&mut self, operation: &mut Operation) {
        let Some(access) = &mut operation.access else { return };
        if let (Some(window), Some(described)) = (self.windows.get_mut(&access.window), access.described.take()) {
            access.place = self.operations.next_serial();
            window.unreleased.insert((access.target, access.place), operation.serial);
            window.untold.insert((access.target, access.place), described);
        }
    }

    /// An access that brings data back is complete at its target too.
    pub(super) fn finish_access(&mut self, operation: &Operation, visit: Visit) {
        let Some(&RemoteAccess { window: key, target, effect, place, .. }) = operation.access.as_ref() else { return };
        let Some(window) = self.windows.get_mut(&key) else { return };
        let is_by_request = window.unreleased.remove(&(target, place)).is_some();
        let has_fetched = !operation.sides[1].blocks.is_empty();
        let Some(access) = has_fetched.then(|| window.untold.remove(&(target, place))).flatten() else { return };
        self.write_to(key, target, &Letter::Access(Access { ended: visit.tick, may_linger: true, ..access }));
        if is_by_request && effect.is_atomic() {
            self.exchange(key, target, 0, slots::FLAGS);
        }
    }

    /// A synchronous send has shown that the peer got as far as its receive.
    pub(super) fn catch_up_with(&mut self, peer: Peer) {
        let common = self.windows.iter().find_map(|(&key, window)| Some((key, window.group.rank_of(peer)?)));
        common.inspect(|&(key, rank)| self.exchange(key, rank, 0, slots::OWN));
    }

    /// Adds this rank's clock to some slots of a target's, and catches up with others.
    fn exchange(&mut self, key: usize, target: usize, gives: u8, takes: u8) {
        let reply = self.ask(key, target, gives, takes);
        self.errands.extend(reply.map(Errand::Learn));
    }

    pub(super) fn ask(&mut self, key: usize, target: usize, gives: u8, takes: u8) -> Option<Boxed<(Outcome, Buffer)>> {
        let window = self.windows.get_mut(&key)?;
        window.exchanges = window.exchanges.checked_add(1).unwrap_or(0).max(target::FIRST_REPLY);
        window.targets.entry(target).or_default().unread = 0;
        let tag = window.exchanges;
        let reply = self.receive_clock(key, target, tag);
        self.write_to(key, target, &Letter::Exchange(Exchange { gives, takes, tag, clock: self.clock.clone() }));
        Some(reply)
    }

    fn learn(&mut self, key: usize, rank: usize, tag: i32) {
        self.errands.push(Errand::Learn(self.receive_clock(key, rank, tag)));
    }

    fn receive_clock(&self, key: usize, rank: usize, tag: i32) -> Boxed<(Outcome, Buffer)> {
        let (pattern, room) = (post::envelope(self.windows[&key].context, rank, tag), self.clock.before_all().encode());
        Box::pin(self.runtime.progress.first_endpoint().receive_owned(pattern, Buffer::from_bytes(&room)).with_buffer())
    }

    fn write_to(&mut self, key: usize, target: usize, letter: &Letter) {
        let Some(window) = self.windows.get_mut(&key) else { return };
        let (endpoint, peer) = (self.runtime.progress.first_endpoint(), window.group.peer(target));
        let route = |tag| Route { endpoint, peer, envelope: post::envelope(window.context, window.rank(), tag) };
        post::send(route(target::LETTER), &letter.encode());
        post::send(route(target::BELL), &[]);
        let unread = &mut window.targets.entry(target).or_default().unread;
        *unread += usize::from(matches!(letter, Letter::Access(_) | Letter::Missed | Letter::Shared));
        if *unread >= MOST_UNREAD {
            self.exchange(key, target, 0, 0);
        }
    }
}
