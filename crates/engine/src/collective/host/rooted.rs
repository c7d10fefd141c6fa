//! Gather and scatter. Only a block's sender knows its length, and one that is too long for a post goes *apart*, in a message.

use ferry_datatype::{Source, Target};

use super::board::inlined;
use super::{Board, INLINE_BYTES, Local, Readers, Site};
use crate::collective::Team;
use crate::collective::blocks::{Sources, deliver};
use crate::collective::slots::Slots;
use crate::collective::transfers::{Batch, Outcome, Result};

/// The longest block in a post, as a part of the longest post. A longer one reaches a distant core sooner in a message.
const POSTED_SHARE: usize = 128;
/// The block's length starts a scatter's cell, and keeps it aligned.
const LENGTH_BYTES: usize = size_of::<u64>();
const APART: u64 = u64::MAX;

/// Each posts its block with a byte to spare, so that an empty post can stand for one that goes apart.
#[inline(always)]
pub fn gather(
    local: Local<'_, impl Board>,
    team: &impl Team,
    send: Option<Source<'_>>,
    mut all: impl Slots,
    root: usize,
) -> impl Future<Output = Result> {
    inlined(
        #[inline(always)]
        async move {
            let (Local { site, board }, own) = (local, send.unwrap_or_default());
            board.begin(0);
            if team.rank() != root {
                let reader = Readers::one(site.member_of(root));
                let fits = own.len() <= board.longest_post() / POSTED_SHARE && is_prompt(board, reader, own.len() + 1);
                let room = local.room(0, reader, if fits { own.len() + 1 } else { 0 }).await?;
                if fits {
                    own.pack_into(0, room.items(0..own.len()));
                }
                board.publish(0);
                board.end();
                return if fits { Ok(()) } else { team.send(root, own).await };
            }
            let (mut apart, mut outcome) = (Vec::new(), Outcome::new());
            outcome.note(deliver(own, all.target(root)))?;
            local.posts(0, site.everyone()).await?;
            for member in (0..site.size()).filter(|&member| member != site.own()) {
                let from = site.rank_of(member);
                match board.len_of(0, member) {
                    0 => apart.push(from),
                    len => outcome.note(deliver(board.read_part(0, member, len, 0..len - 1), all.target(from)))?,
                }
            }
            board.end();
            if apart.is_empty() {
                return outcome.finish();
            }
            outcome.end(Box::pin(receive_apart(team, apart, all)).await)
        },
    )
}

async fn receive_apart(team: &impl Team, senders: Vec<usize>, mut all: impl Slots) -> Result {
    let mut slots = all.targets();
    let mut batch = Batch::new(team);
    senders.into_iter().for_each(|from| batch.receive(from, std::mem::take(&mut slots[from])));
    batch.wait().await
}

/// The root posts a cell for each other rank. They are equally long, so each finds its own from the length of the post.
#[inline(always)]
pub fn scatter<'a>(
    local: Local<'_, impl Board>,
    team: &impl Team,
    send: impl Sources<'a>,
    receive: Option<Target<'_>>,
    root: usize,
) -> impl Future<Output = Result> {
    inlined(
        #[inline(always)]
        async move {
            let (Local { site, board }, rank, cells) = (local, team.rank(), local.site.size() - 1);
            board.begin(0);
            if rank != root {
                let (writer, receive) = (site.member_of(root), receive.unwrap_or_default());
                local.posts(0, Readers::one(writer)).await?;
                let Some(block) = contents(board, writer, rank - usize::from(rank > root), cells) else {
                    board.end();
                    return team.receive(root, receive).await;
                };
                let result = deliver(block, receive);
                board.end();
                return result;
            }
            let others = || (0..cells).map(|nth| nth + usize::from(nth >= root));
            let (cell, longest) = cell_for(board, site, others().map(|to| send(to).len()));
            let fits = |len: usize| len <= longest;
            let (mut room, mut apart) = (local.room(0, site.everyone(), cells * cell).await?, Vec::new());
            for to in others() {
                let (block, mut cell) = (send(to), room.split_off(cell));
                cell.unpack(0, &if fits(block.len()) { block.len() as u64 } else { APART }.to_le_bytes());
                match fits(block.len()) {
                    true => block.pack_into(0, cell.items(LENGTH_BYTES..LENGTH_BYTES + block.len())),
                    false => apart.push(to),
                }
            }
            board.publish(0);
            board.end();
            match apart.is_empty() {
                true => receive.map_or(Ok(()), |own| deliver(send(root), own)),
                false => Box::pin(crate::collective::scatter::deal_to(team, apart, send, receive)).await,
            }
        },
    )
}

/// Programs count on a sender of short blocks not waiting for their receivers.
#[inline(always)]
fn is_prompt(board: &impl Board, readers: Readers, len: usize) -> bool {
    len <= INLINE_BYTES || board.have_arrived(readers)
}

/// The length of a scatter's cells, and of the longest of these blocks that they hold.
#[inline(always)]
fn cell_for(board: &impl Board, site: &Site, blocks: impl Iterator<Item = usize>) -> (usize, usize) {
    let (cells, cell) = (site.size() - 1, |longest: usize| LENGTH_BYTES + longest.next_multiple_of(LENGTH_BYTES));
    let most =
        (board.longest_post() / POSTED_SHARE).min((board.longest_post() / cells).saturating_sub(2 * LENGTH_BYTES));
    let longest = blocks.filter(|&len| len <= most).fold(0, usize::max);
    let longest = if is_prompt(board, site.everyone(), cells * cell(longest)) { longest } else { 0 };
    (cell(longest), longest)
}

/// `None` if the block goes apart.
#[inline(always)]
fn contents(board: &impl Board, writer: usize, nth: usize, cells: usize) -> Option<Source<'_>> {
    let len = board.len_of(0, writer);
    let data = nth * (len / cells) + LENGTH_BYTES;
    let length = u64::from_le_bytes(board.read_part(0, writer, len, data - LENGTH_BYTES..data).to_array());
    (length != APART).then(|| board.read_part(0, writer, len, data..data + length as usize))
}
