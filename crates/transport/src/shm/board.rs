//! Shared flags for small collectives: each member posts one notice and reads everyone else's.
//!
//! A member has two notices and uses them in turn. It can get one round ahead of a reader but never two, since it
//! cannot finish a round before that reader has posted for it.

use std::cell::UnsafeCell;
use std::sync::Mutex;

use ferry_datatype::Bytes;

use super::mailbox::Doorbell;
use crate::sync::{Acquire, AtomicU64, Relaxed, Release};

/// The most data in a notice.
pub const NOTICE_BYTES: usize = 248;
/// The communicators that one rank can have boards for at a time.
pub(super) const SEATS: usize = 64;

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
    fn data(&self, len: usize) -> Bytes<'_> {
        // SAFETY: the bytes are in the segment, which stays mapped.
        unsafe { Bytes::from_raw(self.data.get().cast(), NOTICE_BYTES) }.part(0, len)
    }
}

/// One rank's place on one board. Only that rank writes to it.
#[repr(C)]
pub struct Seat {
    notices: [Notice; 2],
    /// The id of the board, or 0 once the rank has left it.
    board: AtomicU64,
}

/// Hands out this rank's seats.
pub struct Seating {
    /// Every rank's seats and doorbell.
    ranks: Vec<(&'static [Seat; SEATS], Doorbell)>,
    me: usize,
    spare: Mutex<Spare>,
}

struct Spare {
    free: Vec<u8>,
    /// Seats that we have left, and that others may still be reading.
    left: Vec<(u8, u64, Vec<Member>)>,
}

#[derive(Clone, Copy)]
struct Member {
    seat: &'static Seat,
    doorbell: Doorbell,
}

pub struct Board {
    seating: &'static Seating,
    id: u64,
    number: u8,
    own: &'static Seat,
    members: Vec<Member>,
}

impl Seating {
    pub(super) fn new(ranks: Vec<(&'static [Seat; SEATS], Doorbell)>, me: usize) -> Self {
        Self { ranks, me, spare: Mutex::new(Spare { free: (0..SEATS as u8).rev().collect(), left: Vec::new() }) }
    }

    /// Takes a seat at a new board, which has no members yet. `id` is not 0, and no other board has it.
    pub fn sit(&'static self, id: u64) -> Option<Board> {
        let Spare { free, left } = &mut *self.spare.lock().ok()?;
        // Partner of the acquire: `Board::drop`.
        let deserted = |(_, id, members): &mut (u8, u64, Vec<Member>)| {
            members.iter().all(|member| member.seat.board.load(Acquire) != *id)
        };
        free.extend(left.extract_if(.., deserted).map(|(number, ..)| number));
        let number = free.pop()?;
        let own = &self.ranks[self.me].0[number as usize];
        // The others learn the seat's number by a message, which comes after these stores.
        own.notices.iter().for_each(|notice| notice.stamp.store(0, Relaxed));
        own.board.store(id, Release);
        Some(Board { seating: self, id, number, own, members: Vec::new() })
    }
}

impl Board {
    pub fn seat_number(&self) -> u8 {
        self.number
    }

    /// Adds the next member, this rank included, by its slot in the segment and its seat.
    pub fn admit(&mut self, rank: usize, number: u8) {
        let (seats, doorbell) = self.seating.ranks[rank];
        self.members.push(Member { seat: &seats[number as usize], doorbell });
    }

    #[inline(always)]
    pub fn size(&self) -> usize {
        self.members.len()
    }

    /// Rounds count from 1. All must have posted for the round before.
    #[inline(always)]
    pub fn post(&self, round: u32, label: u32, data: Bytes<'_>) {
        let notice = &self.own.notices[round as usize % 2];
        notice.data(data.size()).copy_from(data);
        notice.stamp.store(u64::from(round) << 32 | u64::from(label), Release); // Partner: `label`.
    }

    /// The member's label, once it has posted for this round.
    #[inline(always)]
    pub fn label(&self, member: usize, round: u32) -> Option<u32> {
        let stamp = self.members[member].seat.notices[round as usize % 2].stamp.load(Acquire);
        (stamp >> 32 == u64::from(round)).then_some(stamp as u32)
    }

    /// For reading, after `label` has given a value and until the next `post`.
    #[inline(always)]
    pub fn data(&self, member: usize, round: u32, len: usize) -> Bytes<'_> {
        self.members[member].seat.notices[round as usize % 2].data(len)
    }

    /// Call it on seeing the round complete. The last to post is awake, so somebody does.
    #[inline(always)]
    pub fn wake_sleepers(&self) {
        for member in &self.members {
            if member.doorbell.has_sleepers() {
                member.doorbell.ring();
            }
        }
    }
}

impl Drop for Board {
    fn drop(&mut self) {
        self.own.board.store(0, Release);
        if let Ok(mut spare) = self.seating.spare.lock() {
            spare.left.push((self.number, self.id, std::mem::take(&mut self.members)));
        }
    }
}
