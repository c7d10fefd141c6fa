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
    /// One member. The last step of the arithmetic stays on its NUMA node, so no byte has to cross to it again.
    Root(usize),
    /// This member takes these items of it, perhaps none, to the start of its output.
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
        let start = |member: usize| self.len.min(member.saturating_sub(self.first) * self.width);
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
    /// The members who have slices of the host's total.
    finishers: Range<usize>,
    /// Slices are multiples of this.
    unit: usize,
    /// The step whose posts are read next.
    step: usize,
}

pub async fn reduce(local: Local<'_, impl Board>, tree: &Tree, mut partial: Partial<'_>, takers: Takers) -> Result {
    let item_bytes = partial.value().datatype().size();
    let (Local { site, board }, total) = (local, partial.value().len());
    let item = partial.reduction.item_size().expect("the operation is predefined");
    let unit = if LINE.is_multiple_of(item) { LINE } else { item };
    let finishers = match takers {
        Takers::Root(root) if site.spans_numa_nodes && tree.rungs.len() > 1 => {
            site.parts(tree.top()).find(|part| part.contains(&root)).expect("the root is a member")
        }
        _ => 0..site.size(),
    };
    let mut piece = Piece { local, len: 0, finishers, unit, step: 0 };
    board.begin(total);
    for (at, len) in pieces(total, board.longest_post() / unit * unit) {
        let (first_step, mut copy) = (piece.step, Buffer::default());
        piece.len = len;
        let (wanted, offset) = match &takers {
            Takers::All => (0..len, at),
            Takers::Root(root) => (0..if *root == site.own() { len } else { 0 }, at),
            Takers::Each(items) => {
                let bytes = items.start * item_bytes..items.end * item_bytes;
                let [start, end] = [bytes.start, bytes.end].map(|byte| byte.clamp(at, at + len));
                (start - at..end - at, start.saturating_sub(bytes.start))
            }
        };
        let input = readable_bytes(partial.value(), at..at + len, &mut copy)?;
        piece.hand_in(&tree.rungs[0], input).await?;
        let mut slice = piece.combine(tree, 0, Some(input), partial.reduction).await?;
        for level in 1..tree.rungs.len() {
            piece.post(slice);
            slice = piece.combine(tree, level, None, partial.reduction).await?;
        }
        let mut last = tree.top();
        for below in tree.rungs.iter().rev().skip(1).filter(|_| matches!(takers, Takers::All)) {
            piece.post(slice);
            (slice, last) = (piece.relay(last, below).await?, below);
        }
        // Once it is posted, a reader may take its cache lines away.
        let (own, mut out) = (piece.own_slice(last), partial.out.reborrow());
        let kept = own.start.max(wanted.start)..own.end.min(wanted.end);
        if !kept.is_empty() {
            out.unpack_from(
                offset + kept.start - wanted.start,
                slice.items(kept.start - own.start..kept.end - own.start),
            );
        }
        piece.post(slice);
        piece.collect(&last.domain, wanted.clone(), out, offset, Some(site.own())).await?;
        if !wanted.is_empty() {
            board.note_all_reached(first_step);
        }
        piece.advance();
    }
    board.end();
    Ok(())
}

impl<'a, B: Board> Piece<'a, B> {
    fn slices(&self, domain: &Range<usize>) -> Slices {
        let domain = if domain.len() == self.local.site.size() { &self.finishers } else { domain };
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

    /// Ends the step, with this member's slice for the next.
    fn post(&mut self, slice: Source<'_>) {
        if !slice.is_empty() {
            self.local.board.publish(self.step + 1);
        }
        self.advance();
    }

    /// Posts the input without the slice that this member combines itself.
    async fn hand_in(&self, lowest: &Rung, input: Source<'_>) -> Result {
        let kept = self.own_slice(lowest);
        let mut room = self.local.room(self.step, Readers::run(lowest.domain.clone()), self.len - kept.len()).await?;
        for given in [0..kept.start, kept.end..self.len] {
            input.pack_into(given.start, room.split_off(given.len()));
        }
        self.local.board.publish(self.step);
        Ok(())
    }

    /// Gives this member's slice of a rung's total, ready to post. It has `input` on the lowest rung.
    async fn combine(
        &self,
        tree: &Tree,
        level: usize,
        input: Option<Source<'_>>,
        reduction: &Reduction,
    ) -> Result<Source<'a>> {
        let (site, rung) = (self.local.site, &tree.rungs[level]);
        let (slices, own) = (self.slices(&rung.domain), self.own_slice(rung));
        if own.is_empty() {
            return Ok(Source::default());
        }
        let parts: SmallVec<[Slices; 8]> = site.parts(rung).map(|part| self.slices(&part)).collect();
        for part in &parts {
            self.local.posts(self.step, Readers::run(part.owners(&own))).await?;
        }
        let readers = Readers::run(tree.rungs.get(level + 1).unwrap_or(rung).domain.clone());
        let (mut room, mut at) = (self.local.room(self.step + 1, readers, own.len()).await?, own.start);
        while at < own.end {
            let end = parts.iter().map(|part| part.of(part.owner(at)).end).fold(own.end, usize::min);
            let operand = |nth: usize| match input {
                Some(input) if parts[nth].first == site.own() => Some(input.items(at..end)),
                Some(_) => Some(self.handed_in(parts[nth].first, slices.of(parts[nth].first), at..end)),
                None => Some(self.posted(parts[nth], at..end)),
            };
            fold(reduction, parts.len(), operand, room.reborrow().items(at - own.start..end - own.start))?;
            at = end;
        }
        Ok(room.into_source())
    }

    /// Gives this member's slice of the result for the smaller domain, ready to post.
    async fn relay(&self, from: &Rung, to: &Rung) -> Result<Source<'a>> {
        let own = self.own_slice(to);
        if own.is_empty() {
            return Ok(Source::default());
        }
        let mut room = self.local.room(self.step + 1, Readers::run(to.domain.clone()), own.len()).await?;
        self.collect(&from.domain, own, room.reborrow(), 0, None).await?;
        Ok(room.into_source())
    }

    /// Copies `bytes` from the domain's slices, but for one member's, to packed byte `offset` of `out`.
    async fn collect(
        &self,
        domain: &Range<usize>,
        bytes: Range<usize>,
        mut out: Target<'_>,
        offset: usize,
        except: Option<usize>,
    ) -> Result {
        let slices = self.slices(domain);
        let owners = slices.owners(&bytes);
        // Each starts with another, so that they do not all read one slice at once.
        let first = self.local.site.own().clamp(owners.start, owners.end);
        for owner in (first..owners.end).chain(owners.start..first).filter(|&owner| Some(owner) != except) {
            self.local.posts(self.step, Readers::one(owner)).await?;
            let part = slices.of(owner).start.max(bytes.start)..slices.of(owner).end.min(bytes.end);
            out.unpack_from(offset + part.start - bytes.start, self.posted(slices, part));
        }
        Ok(())
    }

    fn handed_in(&self, member: usize, kept: Range<usize>, bytes: Range<usize>) -> Source<'_> {
        let gap = if bytes.start >= kept.end { kept.len() } else { 0 };
        self.local.board.read_part(self.step, member, self.len - kept.len(), bytes.start - gap..bytes.end - gap)
    }

    /// For bytes within one slice.
    fn posted(&self, slices: Slices, bytes: Range<usize>) -> Source<'_> {
        let owner = slices.owner(bytes.start);
        let slice = slices.of(owner);
        self.local.board.read_part(self.step, owner, slice.len(), bytes.start - slice.start..bytes.end - slice.start)
    }
}
