//! The collectives in which each rank gets a block from every other.

use std::ops::Range;

use ferry_datatype::{Source, Target};

use super::board::{inlined, pieces};
use super::whole::audience;
use super::{Board, Local, Site, Tree};
use crate::collective::slots::Slots;
use crate::collective::transfers::{Result, ahead};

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
