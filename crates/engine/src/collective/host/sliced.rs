//! Reductions of long vectors, with a predefined operation, in which all members share the arithmetic.
//!
//! A domain's total is cut into a *slice* for each of its members, who combines it from the slices of the children. The
//! result comes down the same way, so it enters each domain once.

use std::ops::Range;

use ferry_datatype::{Buffer, Reduction, Source, Target};
use smallvec::SmallVec;

use super::board::pieces;
use super::{Board, Local, Readers, Rung, Tree};
use crate::collective::blocks::readable_bytes;
use crate::collective::partial::{Partial, fold};
use crate::collective::transfers::Result;

const LINE: usize = 64;
/// A slice is at least this part of the longest post. Shorter ones would cost more flags than they save bytes.
const SHORTEST_SLICE: usize = 512;

/// Who takes the result.
#[derive(Clone)]
pub enum Takers {
    All,
    /// This member takes these bytes of it, perhaps none, to the start of its output.
    Each(Range<usize>),
}

/// How one piece is cut among the members of a domain. Late ones may get nothing.
#[derive(Clone, Copy)]
struct Slices {
    first: usize,
    width: usize,
    len: usize,
}

impl Slices {
    fn of(self, member: usize) -> Range<usize> {
        let start = |member: usize| self.len.min((member - self.first) * self.width);
        start(member)..start(member + 1)
    }

    fn owner(self, byte: usize) -> usize {
        self.first + byte / self.width
    }

    fn owners(self, bytes: &Range<usize>) -> Range<usize> {
        if bytes.is_empty() { 0..0 } else { self.owner(bytes.start)..self.owner(bytes.end - 1) + 1 }
    }
}

struct Piece<'a, B> {
    local: Local<'a, B>,
    len: usize,
    /// Slices are multiples of this.
    unit: usize,
    /// The step whose posts are read next.
    step: usize,
}

pub async fn reduce(local: Local<'_, impl Board>, tree: &Tree, mut partial: Partial<'_>, takers: Takers) -> Result {
    let (Local { site, board }, total) = (local, partial.value().len());
    let item = partial.reduction.item_size().expect("the operation is predefined");
    let unit = if LINE.is_multiple_of(item) { LINE } else { item };
    let mut piece = Piece { local, len: 0, unit, step: 0 };
    board.begin(total);
    for (at, len) in pieces(total, board.longest_post() / unit * unit) {
        let (first_step, mut copy) = (piece.step, Buffer::default());
        piece.len = len;
        let input = readable_bytes(partial.value(), at..at + len, &mut copy)?;
        piece.hand_in(&tree.rungs[0], input).await?;
        for (level, rung) in tree.rungs.iter().enumerate() {
            let readers = tree.rungs.get(level + 1).unwrap_or(rung).domain.clone();
            piece.combine(rung, (level == 0).then_some(input), partial.reduction, readers).await?;
        }
        let (wanted, offset, domain) = match &takers {
            Takers::All => {
                for rungs in tree.rungs.windows(2).rev() {
                    piece.relay(&rungs[1], &rungs[0]).await?;
                }
                (0..len, at, &tree.rungs[0].domain)
            }
            Takers::Each(bytes) => {
                let [start, end] = [bytes.start, bytes.end].map(|byte| byte.clamp(at, at + len));
                (start - at..end - at, start.saturating_sub(bytes.start), &(0..site.size()))
            }
        };
        piece.collect(domain, wanted.clone(), partial.out.reborrow(), offset).await?;
        if !wanted.is_empty() {
            board.note_all_reached(first_step);
        }
        piece.advance();
    }
    board.end();
    Ok(())
}

impl<B: Board> Piece<'_, B> {
    fn slices(&self, domain: &Range<usize>) -> Slices {
        let width = self.len.div_ceil(domain.len()).max(self.local.board.longest_post() / SHORTEST_SLICE);
        Slices { first: domain.start, width: width.max(1).next_multiple_of(self.unit), len: self.len }
    }

    fn own_slice(&self, rung: &Rung) -> Range<usize> {
        self.slices(&rung.domain).of(self.local.site.own())
    }

    fn advance(&mut self) {
        self.local.board.leave(self.step);
        self.step += 1;
    }

    /// Posts all of the input but the slice that this member combines itself.
    async fn hand_in(&self, lowest: &Rung, input: Source<'_>) -> Result {
        let kept = self.own_slice(lowest);
        let mut room = self.local.room(self.step, Readers::run(lowest.domain.clone()), self.len).await?;
        for given in [0..kept.start, kept.end..self.len] {
            input.pack_into(given.start, room.reborrow().items(given));
        }
        self.local.board.publish(self.step);
        Ok(())
    }

    /// Posts this member's slice of the rung's total. It has `input` on the lowest rung.
    async fn combine(
        &mut self,
        rung: &Rung,
        input: Option<Source<'_>>,
        reduction: &Reduction,
        readers: Range<usize>,
    ) -> Result {
        let (Local { site, board }, own) = (self.local, self.own_slice(rung));
        if !own.is_empty() {
            let parts: SmallVec<[Slices; 8]> = site.parts(rung).map(|part| self.slices(&part)).collect();
            for part in &parts {
                self.local.posts(self.step, Readers::run(part.owners(&own))).await?;
            }
            let mut room = self.local.room(self.step + 1, Readers::run(readers), own.len()).await?;
            let mut at = own.start;
            while at < own.end {
                let end = parts.iter().map(|part| part.of(part.owner(at)).end).fold(own.end, usize::min);
                let operand = |nth: usize| match input.filter(|_| parts[nth].first == site.own()) {
                    Some(input) => Some(input.items(at..end)),
                    None => Some(self.posted(parts[nth], at..end)),
                };
                fold(reduction, parts.len(), operand, room.split_off(end - at))?;
                at = end;
            }
            board.publish(self.step + 1);
        }
        self.advance();
        Ok(())
    }

    /// Posts this member's slice of the result for the smaller domain.
    async fn relay(&mut self, from: &Rung, to: &Rung) -> Result {
        let own = self.own_slice(to);
        if !own.is_empty() {
            let room = self.local.room(self.step + 1, Readers::run(to.domain.clone()), own.len()).await?;
            self.collect(&from.domain, own, room, 0).await?;
            self.local.board.publish(self.step + 1);
        }
        self.advance();
        Ok(())
    }

    /// Copies `bytes` from the domain's slices to packed byte `offset` of `out`.
    async fn collect(&self, domain: &Range<usize>, bytes: Range<usize>, mut out: Target<'_>, offset: usize) -> Result {
        let slices = self.slices(domain);
        let owners = slices.owners(&bytes);
        // Each starts with its own, which is ready, so that they do not all read one slice at once.
        let first = self.local.site.own().clamp(owners.start, owners.end);
        for owner in (first..owners.end).chain(owners.start..first) {
            self.local.posts(self.step, Readers::one(owner)).await?;
            let part = slices.of(owner).start.max(bytes.start)..slices.of(owner).end.min(bytes.end);
            out.unpack_from(offset + part.start - bytes.start, self.posted(slices, part));
        }
        Ok(())
    }

    /// For bytes within one slice.
    fn posted(&self, slices: Slices, bytes: Range<usize>) -> Source<'_> {
        let owner = slices.owner(bytes.start);
        let slice = slices.of(owner);
        self.local.board.read_part(self.step, owner, slice.len(), bytes.start - slice.start..bytes.end - slice.start)
    }
}
