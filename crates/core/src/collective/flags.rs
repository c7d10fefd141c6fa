//! Rounds of shared flags within a host, and the short blocking collectives that take one: no message and no matching.

use std::sync::atomic::Ordering::Relaxed;

use ferry_datatype::{Reduction, Side, Source, Target};
use ferry_engine::collective::{FOLDED_BYTES, FOLDED_CROWDED_RANKS, FOLDED_RANKS};
use ferry_transport::{Board, NOTICE_BYTES};

use super::movement::own_block;
use super::{Call, CallType, Signature, internal};
use crate::comm::Comm;
use crate::context::Lane;
use crate::error;
use crate::error::{Error, Result};
use crate::progress::Awaited;

/// Setting a board up costs an allgather, so a communicator first shows that it is worth it.
const CALLS_BEFORE_BOARD: u32 = 8;
/// Every member reads every notice, so in larger groups a tree of messages wins, unless each step costs a context switch.
const MOST_MEMBERS: usize = FOLDED_RANKS;
const MOST_CROWDED_MEMBERS: usize = FOLDED_CROWDED_RANKS;
const _: () = assert!(NOTICE_BYTES == FOLDED_BYTES);
/// Looks at one flag between polls for messages.
const LOOKS: u32 = 300;
/// A program that only ever meets here, and never waits, must still see its other operations advance.
const ROUNDS_PER_POLL: u32 = 16;
const NO_TICKET: u8 = u8::MAX;
/// In place of a label's length, which is then the notice.
const STAGED: u8 = u8::MAX;

/// One call's use of the board.
#[derive(Clone, Copy)]
pub(super) struct Round<'a> {
    comm: &'a Comm,
    board: &'a Board,
    number: u32,
}

impl Comm {
    #[inline(always)]
    fn count_board_call(&self) -> u32 {
        let number = self.board_calls.load(Relaxed).wrapping_add(1);
        self.board_calls.store(number, Relaxed);
        number
    }

    /// `None` means that the call must use messages. All members must pass the same `len`.
    #[inline(always)]
    pub(super) fn next_round(&self, signature: Signature, len: usize) -> Result<Option<Round<'_>>> {
        if len > NOTICE_BYTES {
            return Ok(None);
        }
        let number = self.count_board_call();
        match self.board.get() {
            Some(board) => Ok(board.as_deref().map(|board| Round { comm: self, board, number })),
            None if number == CALLS_BEFORE_BOARD => self.set_up_board(signature).map(|()| None),
            None => Ok(None),
        }
    }

    /// For a call that is worth setting a board up for.
    pub(super) fn board_at_once(&self, signature: Signature) -> Result<Option<&Board>> {
        if self.board.get().is_none() {
            self.set_up_board(signature)?;
        }
        Ok(self.board.get().and_then(Option::as_deref))
    }

    #[inline(always)]
    pub(super) fn next_round_on<'a>(&'a self, board: &'a Board) -> Round<'a> {
        Round { comm: self, board, number: self.count_board_call() }
    }

    /// Its messages bear the signature of the program's call, so that a report can name that.
    #[cold]
    fn set_up_board(&self, signature: Signature) -> Result<()> {
        let mut board = None;
        if !self.is_inter() && (2..=MOST_CROWDED_MEMBERS).contains(&self.size()) {
            let suits = (self.size() <= MOST_MEMBERS || self.is_crowded())
                && !ferry_settings::CHECK.get()
                && self.group().peers().all(|peer| self.process().shares_segment(peer));
            let board_slots = self.runtime.progress.host.slots;
            board = suits.then(|| board_slots.reserve(self.context().lane(Lane::Collective))).flatten();
            let team = self.local_team(self.next_call_as(|number| Call::blocking(number, signature)));
            let own = [board.as_ref().map_or(NO_TICKET, Board::ticket)];
            // After a failure, others may have admitted this slot, so it is never given out again.
            let tickets = self
                .block_on(internal::allgather(&team, &own))
                .inspect_err(|_| _ = board.take().map(|board| Box::leak(Box::new(board))))?;
            board.take_if(|_| tickets.contains(&NO_TICKET));
            if let Some(board) = &mut board {
                let slots = self.group().peers().filter_map(|peer| self.process().slot_of(peer));
                slots.zip(tickets).for_each(|(slot, ticket)| board.admit(slot, ticket));
            }
        }
        self.board.get_or_init(|| board.map(Box::new));
        Ok(())
    }
}

impl<'a> Round<'a> {
    #[inline(always)]
    pub fn stage(&self, member: usize) -> Source<'a> {
        self.board.stage(member, self.number).into_source()
    }

    #[inline(always)]
    pub fn own_stage(&self) -> Target<'a> {
        self.board.stage(self.comm.rank(), self.number)
    }

    /// Says that our stage is filled, for a call with `len` bytes, and waits until all have.
    #[inline(never)]
    pub fn meet_on_stages(&self, signature: Signature, len: usize) -> Result<()> {
        self.board.leave_mark(self.number);
        self.meet_as(signature, STAGED, Source::of(&(len as u64).to_le_bytes()))?;
        let differs = |&member: &usize| member != self.comm.rank() && self.staged_len(member) != len;
        let label = signature.0 | u32::from(STAGED);
        (0..self.board.size()).find(differs).map_or(Ok(()), |member| Err(self.not_same(label, member, label)))
    }

    #[inline(always)]
    fn staged_len(&self, member: usize) -> usize {
        u64::from_le_bytes(self.board.data(member, self.number, size_of::<u64>()).to_array()) as usize
    }

    #[inline]
    pub fn barrier(&self) -> Result<()> {
        self.meet(Signature::of(CallType::Barrier), Source::default())
    }

    /// For a predefined operation. Every member folds the same notices in rank order, so all get the same bits.
    #[inline(always)]
    pub fn allreduce(&self, send: Option<Source<'_>>, receive: Target<'_>, reduction: &Reduction) -> Result<()> {
        let (input, mut room) = (send.unwrap_or(receive.source()), None);
        let own = match send.and_then(|send| send.bytes(0, send.len())) {
            Some(bytes) => bytes,
            None => {
                let room = room.insert([0; _]);
                ferry_os::out_of_line(move || packed(input, room))
            }
        };
        self.meet(Signature::of(CallType::Allreduce).reducing(reduction), own)?;
        fold(
            reduction,
            Some(self.notice(0, own)),
            (1..self.board.size()).map(|member| self.notice(member, own)),
            receive,
        );
        Ok(())
    }

    /// `all` holds one block for each member.
    pub fn allgather(&self, own: Option<Source<'_>>, all: Target<'_>) -> Result<()> {
        let mut room = [0; _];
        let own = packed(own.unwrap_or(all.source().items(own_block(self.comm, all.source()))), &mut room);
        self.collect_parts(CallType::Allgather, own, 0, all)
    }

    /// Both hold one block for each member.
    pub fn alltoall(&self, send: Option<Source<'_>>, receive: Target<'_>) -> Result<()> {
        let mut room = [0; _];
        let own = packed(send.unwrap_or(receive.source()), &mut room);
        self.collect_parts(CallType::Alltoall, own, self.comm.rank() * (own.len() / self.board.size()), receive)
    }

    /// Posts `own`, and fills `all` with the block at `offset` in each member's notice.
    fn collect_parts(&self, kind: CallType, own: Source<'_>, offset: usize, mut all: Target<'_>) -> Result<()> {
        let block = all.len() / self.board.size();
        self.meet(Signature::of(kind), own)?;
        for member in 0..self.board.size() {
            all.unpack_from(member * block, self.notice(member, own).items(offset..offset + block));
        }
        Ok(())
    }

    /// Never our own from the board: a reader may have taken its cache line away.
    #[inline(always)]
    fn notice<'b>(&'b self, member: usize, own: Source<'b>) -> Source<'b> {
        if member == self.comm.rank() { own } else { self.board.data(member, self.number, own.len()) }
    }

    /// Posts, and waits until all have.
    #[inline(always)]
    fn meet(&self, signature: Signature, data: Source<'_>) -> Result<()> {
        self.meet_as(signature, data.len() as u8, data)
    }

    #[inline(always)]
    fn meet_as(&self, signature: Signature, len: u8, data: Source<'_>) -> Result<()> {
        let (Round { comm, board, number }, own) = (*self, signature.0 | u32::from(len));
        comm.check_intact()?;
        board.post(number, own, data);
        if number.is_multiple_of(ROUNDS_PER_POLL) {
            comm.endpoint().advance();
        }
        let mut mismatch = None;
        for member in 0..board.size() {
            let theirs = match if member == comm.rank() { Some(own) } else { self.look(member) } {
                Some(label) => label,
                None => self.wait_for(member, signature)?,
            };
            if theirs != own {
                mismatch.get_or_insert((member, theirs));
            }
        }
        board.wake_sleepers(number);
        mismatch.map_or(Ok(()), |(member, theirs)| Err(self.not_same(own, member, theirs)))
    }

    #[inline(always)]
    fn look(&self, member: usize) -> Option<u32> {
        for _ in 0..if self.comm.runtime.progress.is_crowded() { 1 } else { LOOKS } {
            if let Some(label) = self.board.label(member, self.number) {
                return Some(label);
            }
        }
        None
    }

    #[inline(never)]
    fn wait_for(self, member: usize, signature: Signature) -> Result<u32> {
        let call = Call::blocking(self.comm.calls.load(Relaxed), signature);
        self.comm.endpoint().wait_until(|| {
            self.look(member).map(Ok).or_else(|| {
                let (context, member) = (self.comm.context(), self.comm.group().peer(member));
                self.comm.runtime.progress.observer.awaits(&|| Awaited::Step { context, member, tag: call.tag() });
                self.comm.check_intact().err().map(Err)
            })
        })
    }

    #[cold]
    fn not_same(self, own: u32, member: usize, theirs: u32) -> Error {
        let describe = |member: usize, label: u32| {
            // The length is where a tag has the call's number.
            let len = if label as u8 == STAGED { self.staged_len(member) } else { usize::from(label as u8) };
            format!("{} ({len} bytes)", Signature(label).describe())
        };
        let (own, theirs) = (describe(self.comm.rank(), own), describe(member, theirs));
        error!(NotSame, "this rank called {own}, but rank {member} called {theirs}")
    }
}

#[inline(always)]
fn packed<'a>(data: Source<'_>, room: &'a mut [u8; NOTICE_BYTES]) -> Source<'a> {
    data.pack(0, &mut room[..data.len()]);
    Source::of(&room[..data.len()])
}

/// Combines from left to right. `None` stands for what `result` holds.
#[inline(always)]
pub(super) fn fold<'a>(
    reduction: &Reduction,
    mut first: Option<Source<'_>>,
    rest: impl Iterator<Item = Source<'a>>,
    mut result: Target<'_>,
) {
    for right in rest {
        reduction.combine(right, Side::Right, first.take(), result.reborrow(), 0);
    }
}
