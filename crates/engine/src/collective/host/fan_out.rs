//! Broadcast. The children of the top read the root's post, and each leader posts it again for its followers.

use ferry_datatype::Target;

use super::board::{inlined, pieces};
use super::{Board, Local, Readers, Tree};
use crate::collective::transfers::Result;

/// The longest piece and the shortest, as parts of the longest post. Others read one piece while the next is written, which
/// gains nothing on shared cores.
const PIECES: [usize; 2] = [8, 64];
/// The pieces that fill the pipeline of a tree are at most this part of the data.
const RELAYED_PIECES: usize = 8;

#[inline(always)]
pub fn bcast(
    local: Local<'_, impl Board>,
    tree: &Tree,
    mut data: Target<'_>,
    root: usize,
) -> impl Future<Output = Result> {
    inlined(
        #[inline(always)]
        async move {
            let Local { site, board } = local;
            let [most, least] = PIECES.map(|parts| board.longest_post() / parts);
            let longest = match tree.rungs.len() {
                _ if site.is_crowded => board.longest_post(),
                1 => most,
                _ => (data.len() / RELAYED_PIECES).next_multiple_of(least).clamp(least, most),
            };
            let parent = if tree.reaches_top() { root } else { tree.parent() };
            board.begin(data.len());
            for (step, (at, len)) in pieces(data.len(), longest).enumerate() {
                if site.own() == root {
                    local.post(step, tree.followers_and_top, data.source(), (at, len)).await?;
                } else {
                    local.posts(step, Readers::one(parent)).await?;
                    let piece = board.read(step, parent, len);
                    if tree.led > 0 {
                        local.post(step, tree.followers, piece, (0, len)).await?;
                    }
                    data.unpack_from(at, piece);
                }
                board.leave(step);
            }
            board.end();
            Ok(())
        },
    )
}
