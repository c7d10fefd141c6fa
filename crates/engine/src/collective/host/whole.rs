//! Fan-in of whole vectors. Each leader combines its children and posts the total. Whoever takes the result reads the
//! children of the top and combines those, so nothing has to come down again.

use ferry_datatype::{Reduction, Source, Target};

use super::board::inlined;
use super::sliced::Takers;
use super::{Board, Local, Readers, Tree};
use crate::collective::blocks::scratch_like;
use crate::collective::partial::{Partial, fold};
use crate::collective::transfers::Result;

#[inline(always)]
pub fn barrier(local: Local<'_, impl Board>, tree: &Tree) -> impl Future<Output = Result> {
    inlined(
        #[inline(always)]
        async move {
            local.board.begin(0);
            if tree.led > 0 {
                local.posts(0, tree.followers).await?;
            }
            local.post(0, audience(tree, local.site.everyone()), Source::default(), (0, 0)).await?;
            local.posts(0, tree.top().children).await?;
            local.board.note_all_reached(0);
            local.board.end();
            Ok(())
        },
    )
}

/// Where the members' data lies.
#[derive(Clone, Copy, PartialEq)]
pub enum Whereabouts {
    /// That of one member at least.
    Host,
    OneDevice(u32),
    Devices,
}

impl Whereabouts {
    fn join(self, other: Self) -> Self {
        match (self, other) {
            _ if self == other => self,
            (Self::Host, _) | (_, Self::Host) => Self::Host,
            _ => Self::Devices,
        }
    }

    fn encode(self) -> [u8; 8] {
        i64::to_le_bytes(match self {
            Self::Host => -1,
            Self::Devices => -2,
            Self::OneDevice(id) => id.into(),
        })
    }

    fn decode(bytes: [u8; 8]) -> Self {
        match i64::from_le_bytes(bytes) {
            -1 => Self::Host,
            id => u32::try_from(id).map_or(Self::Devices, Self::OneDevice),
        }
    }
}

/// `len` is that of the call which this is part of.
pub async fn locate(local: Local<'_, impl Board>, tree: &Tree, len: usize, own: Option<u32>) -> Result<Whereabouts> {
    let (Local { site, board }, own) = (local, own.map_or(Whereabouts::Host, Whereabouts::OneDevice));
    let with = |others| {
        let told = site.listed(others).iter().map(|&other| board.read(0, other.into(), 8).to_array());
        told.map(Whereabouts::decode).fold(own, Whereabouts::join)
    };
    board.begin(len);
    local.posts(0, tree.followers).await?;
    local.post(0, audience(tree, site.everyone()), Source::of(&with(tree.followers).encode()), (0, 8)).await?;
    local.posts(0, tree.top().children).await?;
    board.note_all_reached(0);
    let outcome = with(tree.top().children);
    board.end();
    Ok(outcome)
}

/// Ends on `root` only when all have entered.
pub async fn arrive(local: Local<'_, impl Board>, tree: &Tree, root: usize) -> Result {
    local.board.begin(0);
    local.posts(0, tree.followers).await?;
    local.post(0, audience(tree, Readers::one(root)), Source::default(), (0, 0)).await?;
    if local.site.own() == root {
        local.posts(0, tree.top().children).await?;
    }
    local.board.end();
    Ok(())
}

#[inline(always)]
pub(super) fn audience(tree: &Tree, of_top: Readers) -> Readers {
    if tree.reaches_top() { of_top } else { Readers::one(tree.parent()) }
}

/// The `out` of a member that takes nothing is only read. For [`Takers::Each`], the input must not be in place.
#[inline(always)]
pub fn reduce(
    local: Local<'_, impl Board>,
    tree: &Tree,
    mut partial: Partial<'_>,
    takers: Takers,
) -> impl Future<Output = Result> {
    inlined(
        #[inline(always)]
        async move {
            let (Local { site, board }, len) = (local, partial.value().len());
            let (root, items) = match takers {
                Takers::All => (None, None),
                Takers::Root(root) => (Some(root), None),
                Takers::Each(items) => (None, Some(items)),
            };
            let readers = audience(tree, root.map_or(site.everyone(), Readers::one));
            board.begin(len);
            if tree.led == 0 {
                local.post(0, readers, partial.value(), (0, len)).await?;
            } else {
                Box::pin(lead(local, tree, partial.value(), partial.reduction, readers)).await?;
            }
            if root.is_none_or(|root| root == site.own()) {
                local.posts(0, tree.top().children).await?;
                board.note_all_reached(0);
                let (children, size) = (site.listed(tree.top().children), partial.value().datatype().size());
                let bytes = items.as_ref().map_or(0..len, |items| items.start * size..items.end * size);
                let input = items.map_or(partial.input, |items| partial.input.map(|input| input.items(items)));
                // Our own post is the last resort: a reader may have taken its cache lines away.
                let has_own = |nth| tree.led == 0 && (nth < 2 || partial.input.is_some());
                fold(
                    partial.reduction,
                    children.len(),
                    #[inline(always)]
                    |nth: usize| match usize::from(children[nth]) {
                        child if child == site.own() && has_own(nth) => input,
                        child => Some(board.read_part(0, child, len, bytes.clone())),
                    },
                    partial.out.reborrow(),
                )?;
            }
            board.end();
            Ok(())
        },
    )
}

async fn lead(
    local: Local<'_, impl Board>,
    tree: &Tree,
    own: Source<'_>,
    reduction: &Reduction,
    readers: Readers,
) -> Result {
    let (mut total, mut input) = (scratch_like(own)?, Some(own));
    for rung in &tree.rungs[..tree.led] {
        local.posts(0, rung.children).await?;
        let (children, first) = (local.site.listed(rung.children), input.take());
        let operand =
            |nth: usize| if nth == 0 { first } else { Some(local.board.read(0, children[nth].into(), own.len())) };
        fold(reduction, children.len(), operand, total.target())?;
    }
    local.post(0, readers, total.source(), (0, own.len())).await
}

/// Each member reads all those before it. They must be in rank order.
#[inline(always)]
pub fn scan(
    local: Local<'_, impl Board>,
    input: Option<Source<'_>>,
    out: Target<'_>,
    reduction: &Reduction,
    is_inclusive: bool,
) -> impl Future<Output = Result> {
    inlined(
        #[inline(always)]
        async move {
            let (Local { site, board }, len) = (local, input.unwrap_or(out.source()).len());
            let own = site.own();
            board.begin(len);
            if own + 1 < site.size() || own > 1 && input.is_none() {
                local.post(0, Readers::run(own + 1..site.size()), input.unwrap_or(out.source()), (0, len)).await?;
            }
            local.posts(0, Readers::run(0..own)).await?;
            fold(
                reduction,
                own + usize::from(is_inclusive),
                #[inline(always)]
                |nth: usize| {
                    if nth == own && (own < 2 || input.is_some()) { input } else { Some(board.read(0, nth, len)) }
                },
                out,
            )?;
            board.end();
            Ok(())
        },
    )
}
