//! The locks of a direct window: words in shared memory, all zero at first.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::time::{Duration, Instant};

use ferry_os::Mapping;

use super::LockType;
use super::segment::Reservation;
use crate::comm::Comm;
use crate::error::Result;
use crate::progress::Awaited;

/// Each member's words take two cache lines, the first for the latch alone.
const WORDS: usize = 16;
const LATCH: usize = 0;
/// Exclusive locks count in the low half of these two, and shared ones in the high half.
const ASKED: usize = 8;
const RELEASED: usize = 9;
/// The threads that wait for this member's lock.
const WAITERS: usize = 10;
/// The threads of this member that wait for any lock.
const WAITING: usize = 11;

const LATCH_SPINS: u32 = 200;
/// After this long the holder is stopped or has much to do, and a waiter sleeps as long between looks.
const LATCH_NAP: Duration = Duration::from_micros(200);

pub(super) struct Control {
    mapping: Arc<Mapping>,
    _reservation: Option<Reservation>,
}

/// Held for the length of one accumulate.
pub(super) struct Latch<'a>(&'a AtomicU64);

impl Control {
    pub fn bytes(members: usize) -> usize {
        members * WORDS * size_of::<AtomicU64>()
    }

    /// The words are at the start of the mapping.
    pub fn new(mapping: Arc<Mapping>, reservation: Option<Reservation>) -> Self {
        Self { mapping, _reservation: reservation }
    }

    #[inline(always)]
    fn word(&self, rank: usize, which: usize) -> &AtomicU64 {
        &self.mapping.long_words()[rank * WORDS + which]
    }

    /// Waits for `try_latch`.
    #[cold]
    #[inline(never)]
    pub fn latch(&self, rank: usize, comm: &Comm) -> Result<Latch<'_>> {
        loop {
            await_latch(self.word(rank, LATCH), comm)?;
            if let Some(latch) = self.try_latch(rank) {
                return Ok(latch);
            }
        }
    }

    /// Costs one atomic instruction, as a hardware fetch-and-add would, but covers every type, operation and length.
    #[inline(always)]
    pub fn try_latch(&self, rank: usize) -> Option<Latch<'_>> {
        let word = self.word(rank, LATCH);
        // Partner: the release in `Latch::drop`.
        (word.swap(1, Acquire) == 0).then(|| Latch(word))
    }

    /// Locks are granted in the order they were asked for, so a rank that polls under one starves nobody.
    pub fn lock(&self, lock_type: LockType, rank: usize, comm: &Comm) -> Result<()> {
        let earlier = self.word(rank, ASKED).fetch_add(step(lock_type), Relaxed);
        let is_my_turn = || {
            let released = self.word(rank, RELEASED).load(SeqCst); // Partner: `unlock`.
            if lock_type == LockType::Exclusive { released == earlier } else { released as u32 == earlier as u32 }
        };
        if is_my_turn() {
            return Ok(());
        }
        let counts = [self.word(comm.rank(), WAITING), self.word(rank, WAITERS)];
        counts.iter().for_each(|count| _ = count.fetch_add(1, SeqCst)); // Partner: the loads in `unlock`.
        let granted = comm.endpoint().wait_until(|| {
            comm.runtime
                .progress
                .observer
                .awaits(&|| Awaited::Lock { context: comm.context(), target: comm.group().peer(rank) });
            is_my_turn().then_some(Ok(())).or_else(|| comm.check_intact().err().map(Err))
        });
        counts.iter().for_each(|count| _ = count.fetch_sub(1, Relaxed));
        granted
    }

    pub fn unlock(&self, lock_type: LockType, rank: usize, comm: &Comm) {
        self.word(rank, RELEASED).fetch_add(step(lock_type), SeqCst);
        if self.word(rank, WAITERS).load(SeqCst) > 0 {
            for waiter in (0..comm.size()).filter(|&member| self.word(member, WAITING).load(SeqCst) > 0) {
                let slot = comm.process().slot_of(comm.group().peer(waiter));
                slot.inspect(|&slot| comm.runtime.progress.host.doorbell_of(slot).ring());
            }
        }
    }
}

fn step(lock_type: LockType) -> u64 {
    if lock_type == LockType::Exclusive { 1 } else { 1 << 32 }
}

/// The holder waits for nothing, so all it can need is the core, unless it has died. It wakes nobody, since that
/// would cost every accumulate a second atomic instruction.
#[cold]
fn await_latch(word: &AtomicU64, comm: &Comm) -> Result<()> {
    let (mut spins, mut since) = (0..LATCH_SPINS, None);
    while word.load(Relaxed) != 0 {
        if spins.next().is_none() {
            comm.endpoint().advance();
            comm.check_intact()?;
            match since.get_or_insert_with(Instant::now).elapsed() < LATCH_NAP {
                true => std::thread::yield_now(),
                false => std::thread::sleep(LATCH_NAP),
            }
        }
        std::hint::spin_loop();
    }
    Ok(())
}

impl Drop for Latch<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        self.0.store(0, Release);
    }
}
