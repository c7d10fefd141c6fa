//! Rounds of shared flags within a host, and the short blocking collectives that take one: no message and no matching.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};

use ferry_datatype::{Buffer, BuiltinOp, Bytes, Datatype, Reduction};
use ferry_engine::collective::{FOLDED_BYTES, FOLDED_CROWDED_RANKS, FOLDED_RANKS};
use ferry_transport::{Board, NOTICE_BYTES};

use super::{Call, Kind, Operands, Signature, internal};
use crate::comm::{Comm, Lane};
use crate::error::{Error, Result};
use crate::{diagnosis, error, progress, runtime, task};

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
const NO_SEAT: u8 = u8::MAX;
/// In place of a label's length, which is then the notice.
const STAGED: u8 = u8::MAX;

#[derive(Default)]
pub(crate) struct Flags {
    /// The calls that could use the board, or once there is one, those that have.
    calls: AtomicU32,
    /// `None` where some member cannot have one.
    board: OnceLock<Option<Box<Board>>>,
}

impl Flags {
    #[inline(always)]
    fn count_call(&self) -> u32 {
        let number = self.calls.load(Relaxed).wrapping_add(1);
        self.calls.store(number, Relaxed);
        number
    }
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
    pub(super) fn next_round(&self, signature: Signature, len: usize) -> Result<Option<Round<'_>>> {
        if len > NOTICE_BYTES {
            return Ok(None);
        }
        let number = self.flags.count_call();
        match self.flags.board.get() {
            Some(board) => Ok(board.as_deref().map(|board| Round { comm: self, board, number })),
            None if number == CALLS_BEFORE_BOARD => self.set_up_board(signature).map(|()| None),
            None => Ok(None),
        }
    }

    /// For a call that is worth setting a board up for.
    pub(super) fn board_at_once(&self, signature: Signature) -> Result<Option<&Board>> {
        if self.flags.board.get().is_none() {
            self.set_up_board(signature)?;
        }
        Ok(self.flags.board.get().and_then(Option::as_deref))
    }

    #[inline(always)]
    pub(super) fn next_round_on<'a>(&'a self, board: &'a Board) -> Round<'a> {
        Round { comm: self, board, number: self.flags.count_call() }
    }

    /// The common case of an all-reduce. `None` means that nothing was done.
    #[inline(always)]
    pub fn try_allreduce(
        self: &Arc<Self>,
        own: Bytes<'_>,
        result: Bytes<'_>,
        op: BuiltinOp,
        datatype: &Datatype,
    ) -> Option<Result<()>> {
        // The first two members use their own values before any result is stored.
        let fits = own.size() <= NOTICE_BYTES && (self.rank() < 2 || !own.is_at(result));
        let board = self
            .flags
            .board
            .get()?
            .as_deref()
            .filter(|_| fits && !matches!(op, BuiltinOp::Replace | BuiltinOp::NoOp))?;
        let reduction = Reduction::builtin(op, datatype)?;
        // Another thread may free the communicator while this one waits.
        let comm = &self.clone();
        Some(comm.next_round_on(board).reduce_packed(&reduction, own, result))
    }

    /// Its messages bear the signature of the program's call, so that a report can name that.
    #[cold]
    fn set_up_board(&self, signature: Signature) -> Result<()> {
        let mut board = None;
        if !self.is_inter() && (2..=MOST_CROWDED_MEMBERS).contains(&self.size()) {
            let suits = (self.size() <= MOST_MEMBERS || self.is_crowded())
                && !ferry_settings::CHECK.get()
                && self.group().peers().all(runtime::shares_segment);
            let seating = progress::locked(|local| local.engine.wire().seating());
            board = suits.then(|| seating.sit(self.context().lane(Lane::Collective))).flatten();
            let team = self.local_team(self.next_call_as(|number| Call::blocking(number, signature)));
            let own = [board.as_ref().map_or(NO_SEAT, Board::ticket)];
            // After a failure, others may have admitted this seat, so it is never given out again.
            let seats =
                task::block_on(internal::allgather(&team, &own)).inspect_err(|_| std::mem::forget(board.take()))?;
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

impl<'a> Round<'a> {
    #[inline(always)]
    pub fn stage(&self, member: usize) -> Bytes<'a> {
        self.board.stage(member, self.number)
    }

    /// Says that our stage is filled, for a call with `len` bytes, and waits until all have.
    #[inline(never)]
    pub fn meet_on_stages(&self, signature: Signature, len: usize) -> Result<()> {
        self.board.leave_mark(self.number);
        self.meet_as(signature, STAGED, Bytes::from(&mut (len as u64).to_le_bytes()[..]))?;
        let differs = |&member: &usize| member != self.comm.rank() && self.staged_len(member) != len;
        let label = signature.0 | u32::from(STAGED);
        (0..self.board.size()).find(differs).map_or(Ok(()), |member| Err(self.not_same(label, member, label)))
    }

    #[inline(always)]
    fn staged_len(&self, member: usize) -> usize {
        self.board.data(member, self.number, size_of::<u64>()).load() as usize
    }

    #[inline]
    pub fn barrier(&self) -> Result<()> {
        self.meet(Signature::of(Kind::Barrier), Bytes::from(&mut [][..]))
    }

    /// For a predefined operation.
    pub fn allreduce(&self, Operands { send, receive, reduction }: &Operands) -> Result<()> {
        let mut rooms = [[0; NOTICE_BYTES]; 2];
        let [own, result] = rooms.each_mut().map(|room| Bytes::from(&mut room[..receive.len()]));
        own.pack_from(send.as_ref().unwrap_or(receive), 0);
        self.reduce_packed(reduction, own, result).map(|()| result.unpack_into(receive, 0))
    }

    /// Every member folds the same notices in rank order, so all get the same bits.
    #[inline(always)]
    fn reduce_packed(&self, reduction: &Reduction, own: Bytes<'_>, result: Bytes<'_>) -> Result<()> {
        self.meet(Signature::of(Kind::Allreduce).reducing(reduction), own)?;
        fold(reduction, self.notice(0, own), (1..self.board.size()).map(|member| self.notice(member, own)), result);
        Ok(())
    }

    /// `all` holds one block like `own` for each member.
    pub fn allgather(&self, own: &Buffer, all: &Buffer) -> Result<()> {
        self.collect_parts(Kind::Allgather, own, 0, all)
    }

    /// Both hold one block for each member.
    pub fn alltoall(&self, send: &Buffer, receive: &Buffer) -> Result<()> {
        self.collect_parts(Kind::Alltoall, send, self.comm.rank() * (send.len() / self.board.size()), receive)
    }

    /// Posts `data`, and fills `all` with the block at `offset` in each member's notice.
    fn collect_parts(&self, kind: Kind, data: &Buffer, offset: usize, all: &Buffer) -> Result<()> {
        let (mut room, block) = ([0; NOTICE_BYTES], all.len() / self.board.size());
        let own = Bytes::from(&mut room[..data.len()]);
        own.pack_from(data, 0);
        self.meet(Signature::of(kind), own)?;
        for member in 0..self.board.size() {
            self.notice(member, own).part(offset, block).unpack_into(all, member * block);
        }
        Ok(())
    }

    /// Never our own from the board: a reader may have taken its cache line away.
    #[inline(always)]
    fn notice<'b>(&'b self, member: usize, own: Bytes<'b>) -> Bytes<'b> {
        if member == self.comm.rank() { own } else { self.board.data(member, self.number, own.size()) }
    }

    /// Posts, and waits until all have.
    #[inline(always)]
    fn meet(&self, signature: Signature, data: Bytes<'_>) -> Result<()> {
        self.meet_as(signature, data.size() as u8, data)
    }

    #[inline(always)]
    fn meet_as(&self, signature: Signature, len: u8, data: Bytes<'_>) -> Result<()> {
        let (Round { comm, board, number }, own) = (*self, signature.0 | u32::from(len));
        comm.check_intact()?;
        board.post(number, own, data);
        if number.is_multiple_of(ROUNDS_PER_POLL) {
            progress::advance();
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
        for _ in 0..if runtime::is_crowded() { 1 } else { LOOKS } {
            if let Some(label) = self.board.label(member, self.number) {
                return Some(label);
            }
        }
        None
    }

    #[inline(never)]
    fn wait_for(self, member: usize, signature: Signature) -> Result<u32> {
        let call = Call::blocking(self.comm.calls.load(Relaxed), signature);
        progress::wait_until(|| {
            self.look(member).map(Ok).or_else(|| {
                diagnosis::note(|| diagnosis::awaiting_step(self.comm, member, call));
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

/// Combines from left to right. Only the first two operands may lie in `result`.
#[inline(always)]
pub(super) fn fold<'a>(
    reduction: &Reduction,
    first: Bytes<'a>,
    rest: impl Iterator<Item = Bytes<'a>>,
    result: Bytes<'a>,
) {
    let mut left = first;
    for right in rest {
        reduction.combine_packed(left, right, result);
        left = result;
    }
}
