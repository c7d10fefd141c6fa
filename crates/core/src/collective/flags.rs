//! Small blocking collectives within a host, by shared flags: one step, no message and no matching.

use std::sync::OnceLock;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use ferry_datatype::Buffer;
use ferry_transport::{Board, NOTICE_BYTES};

use super::{Call, Kind, Operands, Signature, internal};
use crate::comm::{Comm, Lane};
use crate::error::{Error, Result};
use crate::{diagnosis, error, progress, runtime, task};

/// Setting a board up costs an allgather, so a communicator first shows that it is worth it.
const CALLS_BEFORE_BOARD: u32 = 8;
/// Every member reads every notice, so in larger groups a tree of messages wins, unless each step costs a context switch.
const MOST_MEMBERS: usize = 32;
const MOST_CROWDED_MEMBERS: usize = 256;
/// Looks at one flag between polls for messages.
const LOOKS: u32 = 300;
const NO_SEAT: u8 = u8::MAX;

type Words = [[u8; 8]; NOTICE_BYTES / 8];

#[derive(Default)]
pub(crate) struct Flags {
    /// The calls that could use the board, or once there is one, those that have.
    calls: AtomicU32,
    /// `None` where some member cannot have one.
    board: OnceLock<Option<Box<Board>>>,
}

/// One call's use of the board.
#[derive(Clone, Copy)]
pub(super) struct Round<'a> {
    comm: &'a Comm,
    board: &'a Board,
    number: u32,
}

impl Comm {
    /// `None` means that the call must use messages. All members must pass the same `len`.
    #[inline(always)]
    pub(super) fn next_round(&self, len: usize) -> Result<Option<Round<'_>>> {
        if len > NOTICE_BYTES {
            return Ok(None);
        }
        let number = self.flags.calls.load(Relaxed).wrapping_add(1);
        self.flags.calls.store(number, Relaxed);
        match self.flags.board.get() {
            Some(board) => Ok(board.as_deref().map(|board| Round { comm: self, board, number })),
            None if number == CALLS_BEFORE_BOARD => self.set_up_board().map(|()| None),
            None => Ok(None),
        }
    }

    #[cold]
    fn set_up_board(&self) -> Result<()> {
        let mut board = None;
        if !self.is_inter() && (2..=MOST_CROWDED_MEMBERS).contains(&self.size()) {
            let suits = (self.size() <= MOST_MEMBERS || runtime::job_is_crowded())
                && !ferry_settings::CHECK.get()
                && self.group().peers().all(runtime::shares_segment);
            let seating = progress::locked(|local| local.engine.wire().seating());
            board = suits.then(|| seating.sit(self.context().lane(Lane::Collective))).flatten();
            let seats =
                task::block_on(internal::allgather_bytes(self, &[board.as_ref().map_or(NO_SEAT, Board::seat_number)]))?;
            board.take_if(|_| seats.contains(&NO_SEAT));
            if let Some(board) = &mut board {
                let slots = self.group().peers().filter_map(runtime::slot_of);
                slots.zip(seats).for_each(|(slot, seat)| board.admit(slot, seat));
            }
        }
        self.flags.board.get_or_init(|| board.map(Box::new));
        Ok(())
    }
}

impl Round<'_> {
    #[inline]
    pub fn barrier(&self) -> Result<()> {
        self.meet(Signature::of(Kind::Barrier), 0, &[])
    }

    /// For a predefined operation. Every member folds the same notices in rank order, so all get the same bits.
    #[inline(always)]
    pub fn allreduce(&self, Operands { send, receive, reduction }: &Operands) -> Result<()> {
        let (mut words, len) = (Words::default(), receive.len());
        let words = self.publish(
            Signature::of(Kind::Allreduce).reducing(reduction),
            send.as_ref().unwrap_or(receive),
            &mut words,
        )?;
        self.board.read(0, self.number, words);
        receive.unpack(0, &words.as_flattened()[..len]);
        for member in 1..self.board.size() {
            self.board.read(member, self.number, words);
            reduction.combine_bytes(&words.as_flattened()[..len], false, receive, receive, 0);
        }
        Ok(())
    }

    /// `all` holds one block like `own` for each member.
    pub fn allgather(&self, own: &Buffer, all: &Buffer) -> Result<()> {
        let (mut words, len) = (Words::default(), own.len());
        let words = self.publish(Signature::of(Kind::Allgather), own, &mut words)?;
        for member in 0..self.board.size() {
            self.board.read(member, self.number, words);
            all.unpack(member * len, &words.as_flattened()[..len]);
        }
        Ok(())
    }

    /// Returns the part of `words` that a notice of this call fills.
    #[inline(always)]
    fn publish<'w>(&self, signature: Signature, data: &Buffer, words: &'w mut Words) -> Result<&'w mut [[u8; 8]]> {
        let words = &mut words[..data.len().div_ceil(8)];
        data.pack(0, &mut words.as_flattened_mut()[..data.len()]);
        self.meet(signature, data.len(), words).map(|()| words)
    }

    /// Posts, and waits until all have.
    #[inline(always)]
    fn meet(&self, signature: Signature, len: usize, words: &[[u8; 8]]) -> Result<()> {
        let (Round { comm, board, number }, own) = (*self, signature.0 | len as u32);
        comm.check_intact()?;
        board.post(number, own, words);
        // A program that only ever meets here must still see its other operations advance.
        progress::advance();
        let (looks, mut mismatch) = (if runtime::is_crowded() { 1 } else { LOOKS }, None);
        for member in 0..board.size() {
            let look = || (0..looks).find_map(|_| board.label(member, number));
            let wait = || {
                progress::wait_until(|| {
                    look().map(Ok).or_else(|| {
                        diagnosis::note(|| {
                            diagnosis::awaiting_step(comm, member, Call::blocking(comm.calls.load(Relaxed), signature))
                        });
                        comm.check_intact().err().map(Err)
                    })
                })
            };
            let theirs = look().map_or_else(wait, Ok)?;
            mismatch = mismatch.or((theirs != own).then_some((member, theirs)));
        }
        board.wake_sleepers();
        mismatch.map_or(Ok(()), |(member, theirs)| Err(not_same(own, member, theirs)))
    }
}

#[cold]
fn not_same(own: u32, member: usize, theirs: u32) -> Error {
    // The length is where a tag has the call's number.
    let describe = |label: u32| format!("{} ({} bytes)", Signature(label).describe(), label as u8);
    error!(NotSame, "this rank called {}, but rank {member} called {}", describe(own), describe(theirs))
}
