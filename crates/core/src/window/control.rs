//! The locks of a window's members on one host: words in shared memory, all zero at first.
//!
//! A member's *place* is its number among those members. Origins on other hosts have the target's agent act for them.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};

use ferry_os::Mapping;
use ferry_transport::Doorbell;

use super::LockType;
use super::segment::Reservation;

/// Each member's words take three pairs of cache lines. The first two are `latch`'s.
const WORDS: usize = 48;
/// Exclusive locks count in the low half of these two, and shared ones in the high half.
const ASKED: usize = 32;
const RELEASED: usize = 33;
/// The threads that wait for this member's lock.
const WAITERS: usize = 34;
/// The threads of this member that wait for any lock.
const WAITING: usize = 35;
/// Whether this member's agent waits for its lock.
const AGENT_WAITS: usize = 36;

/// After the members' words may come a line for each pair, in a pair of cache lines.
pub(super) const LINE_WORDS: usize = 16;
/// Last comes each member's table of attached memory, which only a dynamic window touches.
pub(super) const TABLE_WORDS: usize = 128;

pub(super) struct Control {
    mapping: Arc<Mapping>,
    /// By place, each with its rank in the window.
    members: Box<[(usize, Doorbell)]>,
    own: usize,
    has_lines: bool,
    _reservation: Option<Reservation>,
}

/// A place in the queue for a lock. Locks are granted in the order they were asked for, so a rank that polls under one
/// starves nobody.
#[derive(Clone, Copy)]
pub(super) struct Turn {
    lock_type: LockType,
    place: usize,
    earlier: u64,
}

impl Control {
    pub fn bytes(members: usize, has_lines: bool) -> usize {
        (words_before_tables(members, has_lines) + members * TABLE_WORDS) * size_of::<AtomicU64>()
    }

    /// The words are at the start of the mapping.
    pub fn new(
        (mapping, reservation): (Arc<Mapping>, Option<Reservation>),
        members: Box<[(usize, Doorbell)]>,
        own: usize,
        has_lines: bool,
    ) -> Self {
        Self { mapping, members, own, has_lines, _reservation: reservation }
    }

    pub fn place_of(&self, rank: usize) -> Option<usize> {
        self.members.binary_search_by_key(&rank, |&(rank, _)| rank).ok()
    }

    #[inline(always)]
    pub fn doorbell(&self, place: usize) -> Doorbell {
        self.members[place].1
    }

    pub fn has_lines(&self) -> bool {
        self.has_lines
    }

    #[inline(always)]
    pub fn line(&self, origin: usize, target: usize) -> &[AtomicU64; LINE_WORDS] {
        &self.mapping.long_words().as_chunks().0[self.len() * (WORDS / LINE_WORDS + target) + origin]
    }

    pub fn table(&self, place: usize) -> &[AtomicU64; TABLE_WORDS] {
        &self.mapping.long_words()[words_before_tables(self.len(), self.has_lines)..].as_chunks().0[place]
    }

    #[inline(always)]
    pub fn own(&self) -> usize {
        self.own
    }

    #[inline(always)]
    pub fn len(&self) -> usize {
        self.members.len()
    }

    #[inline(always)]
    pub fn word(&self, place: usize, which: usize) -> &AtomicU64 {
        &self.mapping.long_words()[place * WORDS + which]
    }

    pub fn ask(&self, lock_type: LockType, place: usize) -> Turn {
        Turn { lock_type, place, earlier: self.word(place, ASKED).fetch_add(step(lock_type), Relaxed) }
    }

    pub fn has_come(&self, Turn { lock_type, place, earlier }: Turn) -> bool {
        let released = self.word(place, RELEASED).load(SeqCst); // Partner: `unlock`.
        if lock_type == LockType::Exclusive { released == earlier } else { released as u32 == earlier as u32 }
    }

    /// During `wait`, each release of that lock rings this process's doorbell.
    pub fn listen_for<R>(&self, turn: Turn, wait: impl FnOnce() -> R) -> R {
        let counts = [self.word(self.own, WAITING), self.word(turn.place, WAITERS)];
        counts.iter().for_each(|count| _ = count.fetch_add(1, SeqCst)); // Partner: the loads in `unlock`.
        let result = wait();
        counts.iter().for_each(|count| _ = count.fetch_sub(1, Relaxed));
        result
    }

    /// Call this before the agent looks whether a turn has come.
    pub fn set_agent_waits(&self, waits: bool) {
        self.word(self.own, AGENT_WAITS).store(waits.into(), SeqCst); // Partner: the load in `unlock`.
    }

    /// Takes a shared lock on each member until one would have to wait. Returns how many it holds.
    pub fn try_lock_all(&self) -> usize {
        let try_lock = |&place: &usize| {
            let join = |earlier: u64| {
                let turn = Turn { lock_type: LockType::Shared, place, earlier };
                self.has_come(turn).then(|| earlier.wrapping_add(step(LockType::Shared)))
            };
            self.word(place, ASKED).fetch_update(Relaxed, Relaxed, join).is_ok()
        };
        (0..self.len()).take_while(try_lock).count()
    }

    /// Gives the member's rank if its agent must be nudged.
    #[must_use]
    pub fn unlock(&self, lock_type: LockType, place: usize) -> Option<usize> {
        self.word(place, RELEASED).fetch_add(step(lock_type), SeqCst);
        if self.word(place, WAITERS).load(SeqCst) > 0 {
            let waiters = (0..self.len()).filter(|&member| self.word(member, WAITING).load(SeqCst) > 0);
            waiters.for_each(|member| self.doorbell(member).ring());
        }
        (self.word(place, AGENT_WAITS).load(SeqCst) > 0).then(|| self.members[place].0)
    }
}

fn words_before_tables(members: usize, has_lines: bool) -> usize {
    members * (WORDS + if has_lines { members * LINE_WORDS } else { 0 })
}

fn step(lock_type: LockType) -> u64 {
    if lock_type == LockType::Exclusive { 1 } else { 1 << 32 }
}
