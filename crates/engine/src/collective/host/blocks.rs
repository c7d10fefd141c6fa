//! The collectives that move a block for each rank.

use std::ops::Range;

use ferry_datatype::{Source, Target};

use super::board::{inlined, pieces};
use super::whole::audience;
use super::{Board, INLINE_BYTES, Local, Readers, Site, Tree};
use crate::collective::Team;
use crate::collective::blocks::{Sources, deliver};
use crate::collective::slots::Slots;
use crate::collective::transfers::{Batch, Outcome, Result, ahead};

const LINE: usize = 64;
const LENGTH_BYTES: usize = size_of::<u16>();
/// In place of the length of a block that follows in a message.
const APART: u16 = u16::MAX;
/// For a block and its length. Only the lines in use are touched.
const CELL: usize = INLINE_BYTES / LINE * LINE;

/// Leaders post their domains' blocks side by side, and everyone reads the children of the top.
/// Without `send`, this member's block is in place. Otherwise it is the right length.
#[inline(always)]
pub fn allgather(
    local: Local<'_, impl Board>,
    tree: &Tree,
    send: Option<Source<'_>>,
    mut all: impl Slots,
) -> impl Future<Output = Result> {
    inlined(
        #[inline(always)]
        async move {
            let (Local { site, board }, own) = (local, local.site.own());
            let ((total, longest), children) = (all.total_and_longest(), site.listed(tree.top().children));
            // A child of the top has no more members than the host has beyond the other children.
            let width = if total <= board.longest_post() {
                longest
            } else {
                board.longest_post() / (site.size() + 1 - children.len())
            };
            board.begin(total);
            for (step, (at, width)) in pieces(longest, width).enumerate() {
                let piece = Piece { site, step, at, width };
                if tree.led > 0 {
                    local.posts(step, tree.followers).await?;
                }
                let domain = tree.led.checked_sub(1).map_or(own..own + 1, |highest| tree.rungs[highest].domain.clone());
                let mut room = local.room(step, audience(tree, site.everyone()), piece.len_of(&all, domain)).await?;
                let first = room.split_off(piece.len_of(&all, own..own + 1));
                if !first.is_empty() {
                    let (data, start) = send.map_or_else(|| all.source(site.rank_of(own)), |send| (send, 0));
                    data.pack_into(start + at, first);
                }
                if tree.led > 0 {
                    piece.append_followers(board, tree, &all, room);
                }
                board.publish(step);
                if let Some(send) = send.filter(|_| step == 0) {
                    all.store(site.rank_of(own), 0, send);
                }
                local.posts(step, tree.top().children).await?;
                board.note_all_reached(step);
                for (nth, &leader) in children.iter().enumerate() {
                    let part = leader.into()..children.get(nth + 1).map_or(site.size(), |&next| next.into());
                    if part != (own..own + 1) {
                        piece.store(board, part, &mut all);
                    }
                }
                board.leave(step);
            }
            board.end();
            Ok(())
        },
    )
}

/// The same bytes of each block, for as far as it reaches.
struct Piece<'a> {
    site: &'a Site,
    step: usize,
    at: usize,
    width: usize,
}

impl Piece<'_> {
    #[inline(always)]
    fn len_of(&self, all: &impl Slots, members: Range<usize>) -> usize {
        members.map(|member| all.len(self.site.rank_of(member)).saturating_sub(self.at).min(self.width)).sum()
    }

    #[inline(never)]
    fn append_followers(&self, board: &impl Board, tree: &Tree, all: &impl Slots, mut room: Target<'_>) {
        for part in tree.rungs[..tree.led].iter().flat_map(|rung| self.site.parts(rung).skip(1)) {
            let len = self.len_of(all, part.clone());
            room.split_off(len).copy_from(board.read(self.step, part.start, len));
        }
    }

    /// Takes the post of the leader of these members apart.
    #[inline(always)]
    fn store(&self, board: &impl Board, members: Range<usize>, all: &mut impl Slots) {
        let (post, mut start) = (board.read(self.step, members.start, self.len_of(all, members.clone())), 0);
        for member in members {
            let len = self.len_of(all, member..member + 1);
            if member != self.site.own() && len > 0 {
                all.store(self.site.rank_of(member), self.at, post.items(start..start + len));
            }
            start += len;
        }
    }
}

/// Each posts a piece of all its blocks. Both buffers hold one for each rank.
#[inline(always)]
pub fn alltoall(
    local: Local<'_, impl Board>,
    send: Option<Source<'_>>,
    mut receive: Target<'_>,
) -> impl Future<Output = Result> {
    inlined(
        #[inline(always)]
        async move {
            let (Local { site, board }, own, size) = (local, local.site.own(), local.site.size());
            let (block, other) = (receive.len() / size, |nth| ahead(own, nth + 1, size));
            board.begin(block);
            let longest = if receive.len() <= board.longest_post() { block } else { board.longest_post() / (size - 1) };
            for (step, (at, len)) in pieces(block, longest).enumerate() {
                let mut room = local.room(step, site.everyone(), (size - 1) * len).await?;
                for member in (0..size - 1).map(other) {
                    send.unwrap_or(receive.source()).pack_into(site.rank_of(member) * block + at, room.split_off(len));
                }
                board.publish(step);
                if let Some(send) = send.filter(|_| step == 0) {
                    let items =
                        |count: usize| site.rank_of(own) * (count / size)..(site.rank_of(own) + 1) * (count / size);
                    let slot = items(receive.count());
                    receive.reborrow().items(slot).copy_from(send.items(items(send.count())));
                }
                local.posts(step, site.everyone()).await?;
                board.note_all_reached(step);
                for (nth, member) in (0..size - 1).map(|nth| (size - 2 - nth, other(nth))) {
                    let piece = board.read_part(step, member, (size - 1) * len, nth * len..(nth + 1) * len);
                    receive.unpack_from(site.rank_of(member) * block + at, piece);
                }
                board.leave(step);
            }
            board.end();
            Ok(())
        },
    )
}

/// Only the sender knows a block's length. Returns whether the block fits.
#[inline(always)]
fn fill(mut cell: Target<'_>, block: Source<'_>) -> bool {
    let fits = LENGTH_BYTES + block.len() <= CELL;
    cell.unpack(0, &if fits { block.len() as u16 } else { APART }.to_le_bytes());
    if fits {
        block.pack_into(0, cell.items(LENGTH_BYTES..LENGTH_BYTES + block.len()));
    }
    fits
}

/// For the cell at `start` of a post of `len` bytes.
#[inline(always)]
fn contents(board: &impl Board, writer: usize, len: usize, start: usize) -> Option<Source<'_>> {
    let data = start + LENGTH_BYTES;
    let length = u16::from_le_bytes(board.read_part(0, writer, len, start..data).to_array());
    (length != APART).then(|| board.read_part(0, writer, len, data..data + usize::from(length)))
}

/// Short blocks lie beside their flags, and long ones go straight to the root.
pub async fn gather(
    local: Local<'_, impl Board>,
    team: &impl Team,
    send: Option<Source<'_>>,
    receive: &mut [Target<'_>],
    root: usize,
) -> Result {
    let (Local { site, board }, own) = (local, send.unwrap_or_default());
    board.begin(0);
    if team.rank() != root {
        let fits = fill(local.room(0, Readers::one(site.member_of(root)), CELL).await?, own);
        board.publish(0);
        board.end();
        return if fits { Ok(()) } else { team.send(root, own).await };
    }
    let (mut apart, mut outcome) = (Vec::new(), Outcome::new());
    outcome.note(deliver(own, receive[root].reborrow()))?;
    local.posts(0, site.everyone()).await?;
    for (from, slot) in receive.iter_mut().enumerate().filter(|&(from, _)| from != root) {
        match contents(board, site.member_of(from), CELL, 0) {
            Some(block) => outcome.note(deliver(block, slot.reborrow()))?,
            None => apart.push((from, slot)),
        }
    }
    board.end();
    if apart.is_empty() {
        return outcome.finish();
    }
    let mut batch = Batch::new(team);
    apart.into_iter().for_each(|(from, slot)| batch.receive(from, slot.reborrow()));
    outcome.end(batch.wait().await)
}

/// The root posts all short blocks at once, and sends the long ones.
pub async fn scatter<'a>(
    local: Local<'_, impl Board>,
    team: &impl Team,
    send: impl Sources<'a>,
    receive: Option<Target<'_>>,
    root: usize,
) -> Result {
    let (Local { site, board }, rank) = (local, team.rank());
    let len = (site.size() - 1) * CELL;
    board.begin(0);
    if rank != root {
        local.posts(0, Readers::one(site.member_of(root))).await?;
        let (start, receive) = ((rank - usize::from(rank > root)) * CELL, receive.unwrap_or_default());
        let Some(block) = contents(board, site.member_of(root), len, start) else {
            board.end();
            return team.receive(root, receive).await;
        };
        let result = deliver(block, receive);
        board.end();
        return result;
    }
    let mut room = local.room(0, site.everyone(), len).await?;
    let apart: Vec<_> = (0..site.size()).filter(|&to| to != root && !fill(room.split_off(CELL), send(to))).collect();
    board.publish(0);
    board.end();
    let (mut batch, mut outcome) = (Batch::new(team), Outcome::new());
    for to in apart {
        batch.send(to, send(to))?;
    }
    outcome.note(receive.map_or(Ok(()), |own| deliver(send(root), own)))?;
    outcome.end(batch.wait().await)
}
