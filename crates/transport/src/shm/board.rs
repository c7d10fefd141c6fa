//! Shared flags for small collectives: each member posts one notice and reads everyone else's.
//!
//! A member has two notices and uses them in turn. It can get one round ahead of a reader but never two, since it
//! cannot finish a round before that reader has posted for it. A notice may come with a *stage*, for longer data.

use std::cell::UnsafeCell;
use std::collections::BTreeSet;
use std::sync::{Mutex, PoisonError};

use ferry_datatype::{Source, Target};

use super::distance::Distance;
use super::mailbox::Doorbell;
use crate::sync::{Acquire, AtomicU64, Relaxed, Release};

/// The most data in a notice.
pub const NOTICE_BYTES: usize = 248;
/// The communicators that one rank can have boards for at a time.
pub(super) const SLOTS: usize = 64;
pub const STAGE_BYTES: usize = 256 << 10;
/// The boards with stages that a rank has at a time, which bounds their memory.
const STAGED_BOARDS: usize = 8;
/// There are more, since a slot that was left stays taken until the others leave too. If that decided who gets stages,
/// the order of a reduction would depend on timing.
pub(super) const STAGED_SLOTS: usize = 2 * STAGED_BOARDS;
/// In a ticket, beside the slot's number.
const WITH_STAGES: u8 = 0x80;

#[repr(C, align(128))]
pub struct Stage(UnsafeCell<[u8; STAGE_BYTES]>);

// SAFETY: a stage changes hands with its notice.
unsafe impl Sync for Stage {}

#[repr(C, align(128))]
struct Notice {
    /// The round in the high half, and a label of the caller's in the low half.
    stamp: AtomicU64,
    data: UnsafeCell<[u8; NOTICE_BYTES]>,
}

// SAFETY: the stamps hand the data from its writer to its readers, and those of the next round hand it back.
unsafe impl Sync for Notice {}

impl Notice {
    #[inline(always)]
    fn data(&self, len: usize) -> Target<'_> {
        // SAFETY: the bytes are in the segment, which stays mapped, and the stamps say whose turn it is.
        unsafe { Target::from_raw(self.data.get().cast(), NOTICE_BYTES) }.items(0..len)
    }
}

/// One rank's place on one board. Only that rank writes to it.
#[repr(C)]
pub struct Slot {
    notices: [Notice; 2],
    /// The last round in which it used its stage. Nobody polls this line, so reading it shows how far away the rank is.
    mark: AtomicU64,
    /// The id of the board, or 0 once the rank has left it.
    board: AtomicU64,
}

/// All that one rank brings to boards.
pub(super) struct Row {
    pub slots: &'static [Slot; SLOTS],
    pub stages: &'static [[Stage; 2]],
    pub doorbell: Doorbell,
}

/// Hands out this rank's slots.
pub struct BoardSlots {
    ranks: Vec<Row>,
    me: usize,
    spare: Mutex<Spare>,
}

struct Spare {
    free: BTreeSet<u8>,
    /// Slots that we have left, and that others may still be reading.
    left: Vec<(u8, u64, Vec<Member>)>,
}

#[derive(Clone, Copy)]
struct Member {
    slot: &'static Slot,
    stages: Option<&'static [Stage; 2]>,
    doorbell: Doorbell,
}

pub struct Board {
    slots: &'static BoardSlots,
    id: u64,
    number: u8,
    own: &'static Slot,
    members: Vec<Member>,
    has_stages: bool,
    /// With the mark that was last read.
    distance: Mutex<(Distance, u64)>,
}

impl BoardSlots {
    pub(super) fn new(ranks: Vec<Row>, me: usize) -> Self {
        Self { ranks, me, spare: Mutex::new(Spare { free: (0..SLOTS as u8).collect(), left: Vec::new() }) }
    }

    /// Takes a slot at a new board, which has no members yet. `id` is not 0, and no other board has it.
    pub fn reserve(&'static self, id: u64) -> Option<Board> {
        let Spare { free, left } = &mut *self.spare.lock().ok()?;
        // Partner of the acquire: `Board::drop`.
        let deserted = |(_, id, members): &mut (u8, u64, Vec<Member>)| {
            members.iter().all(|member| member.slot.board.load(Acquire) != *id)
        };
        free.extend(left.extract_if(.., deserted).map(|(number, ..)| number));
        let number = free.pop_first()?;
        let has_stages =
            SLOTS - free.len() - left.len() <= STAGED_BOARDS && usize::from(number) < self.ranks[self.me].stages.len();
        let own = &self.ranks[self.me].slots[number as usize];
        // The others learn the slot's number by a message, which comes after these stores.
        own.notices.iter().for_each(|notice| notice.stamp.store(0, Relaxed));
        own.board.store(id, Release);
        Some(Board { slots: self, id, number, own, members: Vec::new(), has_stages, distance: Mutex::default() })
    }
}

impl Board {
    /// What the others need to admit this rank. It is never 255.
    pub fn ticket(&self) -> u8 {
        self.number | if self.has_stages { WITH_STAGES } else { 0 }
    }

    /// Adds the next member, this rank included, by its slot in the segment and its ticket.
    pub fn admit(&mut self, rank: usize, ticket: u8) {
        let (Row { slots, stages, doorbell }, number) = (&self.slots.ranks[rank], usize::from(ticket & !WITH_STAGES));
        self.members.push(Member { slot: &slots[number], stages: stages.get(number), doorbell: *doorbell });
        self.has_stages &= ticket & WITH_STAGES != 0;
    }

    /// Whether all members have.
    pub fn has_stages(&self) -> bool {
        self.has_stages
    }

    /// The member writes it before it posts for the round. The others read it when they may read its `data`. In a pair,
    /// it is the memory that the other wrote in the round before: so read that before writing, and never read your own.
    #[inline(always)]
    pub fn stage(&self, member: usize, round: u32) -> Target<'_> {
        let turn = round as usize % 2;
        let (owner, nth) = if self.swaps_stages() { (member ^ turn, 0) } else { (member, turn) };
        let stage = &self.members[owner].stages.expect("the board has stages")[nth];
        // SAFETY: the bytes are in the segment, which stays mapped, and the stamps say whose turn it is.
        unsafe { Target::from_raw(stage.0.get().cast(), STAGE_BYTES) }
    }

    /// In a pair, each writes to the stage that it has just read, which is still in its cache. A large node has pairs too:
    /// a rank for each socket, or the columns of a narrow grid.
    #[inline(always)]
    fn swaps_stages(&self) -> bool {
        self.size() == 2
    }

    #[inline(always)]
    pub fn size(&self) -> usize {
        self.members.len()
    }

    #[inline(always)]
    pub fn leave_mark(&self, round: u32) {
        self.own.mark.store(round.into(), Relaxed);
    }

    /// Whether `len` staged bytes are best left in memory, as judged by the member that is furthest in rank order.
    #[inline]
    pub fn favours_memory(&self, rank: usize, len: usize) -> bool {
        if self.swaps_stages() {
            return false;
        }
        let mark = &self.members[(rank + self.size() / 2) % self.size()].slot.mark;
        let (distance, seen) = &mut *self.distance.lock().unwrap_or_else(PoisonError::into_inner);
        distance.favours_memory(len, || std::mem::replace(seen, mark.load(Relaxed)) != *seen)
    }

    /// Rounds count from 1. All must have posted for the round before.
    #[inline(always)]
    pub fn post(&self, round: u32, label: u32, data: Source<'_>) {
        let notice = &self.own.notices[round as usize % 2];
        notice.data(data.len()).copy_from(data);
        notice.stamp.store(u64::from(round) << 32 | u64::from(label), Release); // Partner: `label`.
    }

    /// The member's label, once it has posted for this round.
    #[inline(always)]
    pub fn label(&self, member: usize, round: u32) -> Option<u32> {
        let stamp = self.members[member].slot.notices[round as usize % 2].stamp.load(Acquire);
        (stamp >> 32 == u64::from(round)).then_some(stamp as u32)
    }

    /// For reading, after `label` has given a value and until the next `post`.
    #[inline(always)]
    pub fn data(&self, member: usize, round: u32, len: usize) -> Source<'_> {
        self.members[member].slot.notices[round as usize % 2].data(len).into_source()
    }

    /// Call it on seeing the round complete. The last to post is awake, so somebody does. A member that already sleeps in
    /// the next round is left alone, or every rank would wake every other.
    #[inline(always)]
    pub fn wake_sleepers(&self, round: u32) {
        for (nth, member) in self.members.iter().enumerate() {
            if member.doorbell.has_sleepers() && self.label(nth, round.wrapping_add(1)).is_none() {
                member.doorbell.ring();
            }
        }
    }
}

impl Drop for Board {
    fn drop(&mut self) {
        self.own.board.store(0, Release);
        if let Ok(mut spare) = self.slots.spare.lock() {
            spare.left.push((self.number, self.id, std::mem::take(&mut self.members)));
        }
    }
}
