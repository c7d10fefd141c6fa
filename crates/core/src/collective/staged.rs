//! Longer blocking collectives within a host. In each round of [the flags](super::flags), a member puts a piece on its
//! stage once, and all who need it read it there.

use ferry_datatype::{Reduction, Side, Source, Target};
use ferry_transport::{Board, SHORTEST_UNCACHED, STAGE_BYTES};

use super::Signature;
use super::flags::{Round, fold};
use super::movement::own_block;
use crate::comm::Comm;
use crate::error::Result;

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
    fn round(&self, fill: impl FnOnce(Target<'_>)) -> Result<Round<'_>> {
        // After a failure, the last round may have been left early, and this stage may still be read.
        self.comm.check_intact()?;
        let round = self.comm.next_round_on(self.board);
        fill(round.own_stage());
        round.meet_on_stages(self.signature, self.len).map(|()| round)
    }

    #[inline(always)]
    fn put(&self, place: Target<'_>, data: Source<'_>, offset: usize) {
        if self.is_far && place.len() >= SHORTEST_UNCACHED {
            data.pack_uncached_into(offset, place)
        } else {
            data.pack_into(offset, place)
        }
    }

    /// Each starts with another, so that they do not all read one stage at once.
    fn others(&self) -> impl Iterator<Item = usize> {
        (self.comm.rank() + 1..self.board.size()).chain(0..self.comm.rank())
    }

    pub fn bcast(&self, mut data: Target<'_>, root: usize) -> Result<()> {
        let is_root = self.comm.rank() == root;
        for (at, len) in pieces(self.len, if self.comm.is_crowded() { STAGE_BYTES } else { BCAST_PIECE }) {
            let round = self.round(|stage| {
                if is_root {
                    self.put(stage.items(0..len), data.source(), at)
                }
            })?;
            if !is_root {
                data.unpack_from(at, round.stage(root).items(0..len));
            }
        }
        Ok(())
    }

    /// `all` holds one block for each member.
    pub fn allgather(&self, own: Option<Source<'_>>, mut all: Target<'_>) -> Result<()> {
        let slot = own_block(self.comm, all.source());
        for (at, len) in pieces(self.len, STAGE_BYTES) {
            let round =
                self.round(|stage| self.put(stage.items(0..len), own.unwrap_or(all.source().items(slot.clone())), at))?;
            for member in self.others() {
                all.unpack_from(member * self.len + at, round.stage(member).items(0..len));
            }
        }
        all.items(slot).copy_from(own.unwrap_or_default());
        Ok(())
    }

    /// Both hold one block for each member.
    pub fn alltoall(&self, send: Option<Source<'_>>, mut receive: Target<'_>) -> Result<()> {
        if let Some(send) = send {
            let slot = own_block(self.comm, receive.source());
            receive.reborrow().items(slot).copy_from(send.items(own_block(self.comm, send)));
        }
        // In the order of the writer's `others`, so that a pair writes just where it has read.
        let slots = self.board.size() - 1;
        for (at, len) in pieces(self.len, STAGE_BYTES / slots / LINE * LINE) {
            let round = self.round(|mut stage| {
                for member in self.others() {
                    self.put(stage.split_off(len), send.unwrap_or(receive.source()), member * self.len + at);
                }
            })?;
            for (slot, member) in (0..slots).rev().zip(self.others()) {
                receive.unpack_from(member * self.len + at, round.stage(member).items(slot * len..(slot + 1) * len));
            }
        }
        Ok(())
    }

    /// For a predefined operation.
    pub fn allreduce(&self, send: Option<Source<'_>>, mut receive: Target<'_>, reduction: &Reduction) -> Result<()> {
        if send.is_none_or(|send| send.is_dense())
            && let Some(output) = receive.reborrow().bytes(0, self.len)
        {
            return self.reduce_bytes(reduction, send.and_then(|send| send.bytes(0, self.len)), output);
        }
        let mut copy = send.unwrap_or(receive.source()).packed_copy()?;
        self.reduce_bytes(reduction, None, copy.target()).map(|()| receive.copy_from(copy.source()))
    }

    fn reduce_bytes(&self, reduction: &Reduction, input: Option<Source<'_>>, mut output: Target<'_>) -> Result<()> {
        let is_cheap = self.board.size() == 2 || self.comm.is_crowded();
        if self.len * self.board.size() > if is_cheap { MOST_REDUCED_WHOLE_IF_CHEAP } else { MOST_REDUCED_WHOLE } {
            return self.reduce_in_shares(reduction, input, output);
        }
        let (rank, len) = (self.comm.rank(), self.len);
        let round = self.round(|stage| self.put(stage.items(0..len), input.unwrap_or(output.source()), 0))?;
        let staged = |member| input.filter(|_| member == rank).unwrap_or(round.stage(member).items(0..len));
        // The first two members use their own values before any result is stored. In a pair, they must.
        match rank {
            0 | 1 => reduction.combine(staged(1 - rank), [Side::Right, Side::Left][rank], input, output.reborrow(), 0),
            _ => reduction.combine(staged(1), Side::Right, Some(staged(0)), output.reborrow(), 0),
        }
        fold(reduction, None, (2..self.board.size()).map(staged), output);
        Ok(())
    }

    /// Each member reduces one share of each piece. A stage holds the others' shares of the next piece, and in the place
    /// of its own the result for the last.
    fn reduce_in_shares(&self, reduction: &Reduction, input: Option<Source<'_>>, mut output: Target<'_>) -> Result<()> {
        let (rank, size, item) = (self.comm.rank(), self.board.size(), reduction.item_size().unwrap_or(1));
        let unit = if LINE.is_multiple_of(item) { LINE } else { item };
        let room = self.len.div_ceil(size).next_multiple_of(unit).min(STAGE_BYTES / size / unit * unit);
        let start = |piece: usize, member: usize| self.len.min((piece * size + member) * room);
        let share = |piece, member| start(piece, member)..start(piece, member + 1);
        let place = |piece, member| member * room..member * room + share(piece, member).len();
        let mut last: Option<(usize, Round<'_>)> = None;
        for piece in 0..=self.len.div_ceil(size * room) {
            let round = self.round(|mut stage| {
                if let Some((piece, round)) = last {
                    // Before any post, which in a pair overwrites these.
                    let theirs = self.others().map(|member| round.stage(member).items(place(piece, rank)));
                    let own = input.map(|input| input.items(share(piece, rank)));
                    fold(reduction, own, theirs, output.reborrow().items(share(piece, rank)));
                    self.put(stage.reborrow().items(place(piece, rank)), output.source(), start(piece, rank));
                }
                for member in self.others() {
                    self.put(
                        stage.reborrow().items(place(piece, member)),
                        input.unwrap_or(output.source()),
                        start(piece, member),
                    );
                }
            })?;
            if let Some((piece, _)) = last {
                for member in self.others() {
                    output
                        .reborrow()
                        .items(share(piece, member))
                        .copy_from(round.stage(member).items(place(piece, member)));
                }
            }
            last = Some((piece, round));
        }
        Ok(())
    }
}
