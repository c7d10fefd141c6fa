//! Longer blocking collectives within a host. In each round of [the flags](super::flags), a member puts a piece on its
//! stage once, and all who need it read it there.

use ferry_datatype::{Buffer, Bytes, Reduction};
use ferry_transport::{Board, SHORTEST_UNCACHED, STAGE_BYTES};

use super::flags::{Round, fold};
use super::movement::own_block;
use super::{Operands, Signature};
use crate::comm::Comm;
use crate::error::Result;
use crate::runtime;

const LINE: usize = 64;
/// In a larger group, a piece of every stage costs more than a tree of messages.
const MOST_MEMBERS: usize = 128;
/// In pieces this short, the others read one while the root writes the next. On shared cores that gains nothing.
const BCAST_PIECE: usize = 32 << 10;
/// Up to this many bytes from all members together, each reduces the whole vector, which saves a round.
const MOST_REDUCED_WHOLE: usize = 8 << 10;
/// The same where a round costs context switches, or where there is just one other vector to read.
const MOST_REDUCED_WHOLE_IF_CHEAP: usize = 64 << 10;

/// One call's use of the stages.
pub(super) struct Staged<'a> {
    comm: &'a Comm,
    board: &'a Board,
    signature: Signature,
    /// The packed length of the vector, or of one member's block.
    len: usize,
    /// The readers share no cache with this core.
    is_far: bool,
}

impl Comm {
    /// `None` means that the call must use messages. All members must pass the same `len`.
    pub(super) fn staged(&self, signature: Signature, len: usize) -> Result<Option<Staged<'_>>> {
        if self.size() > MOST_MEMBERS {
            return Ok(None);
        }
        let board = self.board_at_once(signature)?.filter(|board| board.has_stages());
        Ok(board.map(|board| Staged {
            comm: self,
            board,
            signature,
            len,
            is_far: board.favours_memory(self.rank(), len),
        }))
    }
}

/// The offset and length of each piece of `len` bytes.
fn pieces(len: usize, longest: usize) -> impl Iterator<Item = (usize, usize)> {
    (0..len).step_by(longest).map(move |at| (at, longest.min(len - at)))
}

impl Staged<'_> {
    /// Fills this member's stage, and waits until all have filled theirs.
    #[inline(always)]
    fn round(&self, fill: impl FnOnce(Bytes<'_>)) -> Result<Round<'_>> {
        // After a failure, the last round may have been left early, and this stage may still be read.
        self.comm.check_intact()?;
        let round = self.comm.next_round_on(self.board);
        fill(round.stage(self.comm.rank()));
        round.meet_on_stages(self.signature, self.len).map(|()| round)
    }

    #[inline(always)]
    fn put(&self, place: Bytes<'_>, data: &Buffer, offset: usize) {
        if self.is_far && place.size() >= SHORTEST_UNCACHED {
            place.pack_uncached_from(data, offset)
        } else {
            place.pack_from(data, offset)
        }
    }

    /// Each starts with another, so that they do not all read one stage at once.
    fn others(&self) -> impl Iterator<Item = usize> {
        (self.comm.rank() + 1..self.board.size()).chain(0..self.comm.rank())
    }

    pub fn bcast(&self, data: &Buffer, root: usize) -> Result<()> {
        let is_root = self.comm.rank() == root;
        for (at, len) in pieces(self.len, if runtime::job_is_crowded() { STAGE_BYTES } else { BCAST_PIECE }) {
            let round = self.round(|stage| {
                if is_root {
                    self.put(stage.part(0, len), data, at)
                }
            })?;
            if !is_root {
                round.stage(root).part(0, len).unpack_into(data, at);
            }
        }
        Ok(())
    }

    /// `all` holds one block like `own` for each member.
    pub fn allgather(&self, own: &Buffer, all: &Buffer) -> Result<()> {
        for (at, len) in pieces(self.len, STAGE_BYTES) {
            let round = self.round(|stage| self.put(stage.part(0, len), own, at))?;
            for member in self.others() {
                round.stage(member).part(0, len).unpack_into(all, member * self.len + at);
            }
        }
        own_block(self.comm, all).copy_from(own);
        Ok(())
    }

    /// Both hold one block for each member, and may be the same.
    pub fn alltoall(&self, send: &Buffer, receive: &Buffer) -> Result<()> {
        own_block(self.comm, receive).copy_from(&own_block(self.comm, send));
        // In the order of the writer's `others`, so that a pair writes just where it has read.
        let slots = self.board.size() - 1;
        for (at, len) in pieces(self.len, STAGE_BYTES / slots / LINE * LINE) {
            let round = self.round(|stage| {
                for (slot, member) in self.others().enumerate() {
                    self.put(stage.part(slot * len, len), send, member * self.len + at);
                }
            })?;
            for (slot, member) in (0..slots).rev().zip(self.others()) {
                round.stage(member).part(slot * len, len).unpack_into(receive, member * self.len + at);
            }
        }
        Ok(())
    }

    /// For a predefined operation.
    pub fn allreduce(&self, Operands { send, receive, reduction }: &Operands) -> Result<()> {
        let input = send.as_ref().unwrap_or(receive);
        if input.dense_start().is_some() && receive.dense_start().is_some() {
            return self.reduce_dense(reduction, input, receive);
        }
        let copy = input.packed_copy()?;
        self.reduce_dense(reduction, &copy, &copy).map(|()| receive.copy_from(&copy))
    }

    fn reduce_dense(&self, reduction: &Reduction, input: &Buffer, output: &Buffer) -> Result<()> {
        let is_cheap = self.board.size() == 2 || runtime::job_is_crowded();
        if self.len * self.board.size() > if is_cheap { MOST_REDUCED_WHOLE_IF_CHEAP } else { MOST_REDUCED_WHOLE } {
            return self.reduce_in_shares(reduction, input, output);
        }
        let (own, result) = (self.part_of(input, 0, self.len), self.part_of(output, 0, self.len));
        let round = self.round(|stage| self.put(stage.part(0, self.len), input, 0))?;
        // The first two members use their own values before any result is stored. In a pair, they must.
        let is_intact = |member| member == self.comm.rank() && (member < 2 || !own.is_at(result));
        let values_of = |member| if is_intact(member) { own } else { round.stage(member) };
        fold(reduction, values_of(0), (1..self.board.size()).map(values_of), result);
        Ok(())
    }

    /// Each member reduces one share of each piece. A stage holds the others' shares of the next piece, and in the place
    /// of its own the result for the last.
    fn reduce_in_shares(&self, reduction: &Reduction, input: &Buffer, output: &Buffer) -> Result<()> {
        let (rank, size, item) = (self.comm.rank(), self.board.size(), reduction.item_size().unwrap_or(1));
        let unit = if LINE.is_multiple_of(item) { LINE } else { item };
        let room = self.len.div_ceil(size).next_multiple_of(unit).min(STAGE_BYTES / size / unit * unit);
        let start = |piece: usize, member: usize| self.len.min((piece * size + member) * room);
        let share = |of, piece, member| self.part_of(of, start(piece, member), room);
        let post = |stage: Bytes<'_>, of, piece, member| {
            self.put(stage.part(member * room, share(of, piece, member).size()), of, start(piece, member))
        };
        let mut last: Option<(usize, Round<'_>)> = None;
        for piece in 0..=self.len.div_ceil(size * room) {
            let round = self.round(|stage| {
                if let Some((piece, round)) = last {
                    // Before any post, which in a pair overwrites these.
                    let theirs = self.others().map(|member| round.stage(member).part(rank * room, room));
                    fold(reduction, share(input, piece, rank), theirs, share(output, piece, rank));
                    post(stage, output, piece, rank);
                }
                self.others().for_each(|member| post(stage, input, piece, member));
            })?;
            if let Some((piece, _)) = last {
                for member in self.others() {
                    share(output, piece, member).copy_from(round.stage(member).part(member * room, room));
                }
            }
            last = Some((piece, round));
        }
        Ok(())
    }

    /// Up to `longest` bytes.
    #[inline(always)]
    fn part_of<'b>(&self, dense: &'b Buffer, offset: usize, longest: usize) -> Bytes<'b> {
        dense.bytes(offset, longest.min(self.len - offset)).expect("the vector has no gaps")
    }
}
