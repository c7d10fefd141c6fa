//! Collectives on intercommunicators.
//!
//! `local` is this rank's group. The size, sends and receives of `remote` address the other group, while its rank is
//! the local one. Rank 0 of each group speaks for it.

use ferry_datatype::{Buffer, Reduction, Source, Target};

use super::Team;
use super::alltoall::{Empties, pairwise};
use super::blocks::{Cuts, Sources, Staging, Targets, even_sources, even_targets, listed, scratch_if, starts, targets};
use super::transfers::{Batch, Outcome, Result, exchange};
use super::tuning::Shape;

/// The root argument of a rooted collective.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Root {
    /// `MPI_ROOT`.
    Here,
    /// `MPI_PROC_NULL`: another rank of this group.
    Beside,
    /// This rank of the other group.
    Remote(usize),
}

pub async fn barrier<T: Team>(local: &T, remote: &T) -> Result {
    super::barrier::arrive(local).await?;
    if local.rank() == 0 {
        exchange(remote, 0, Source::default(), 0, Target::default()).await?;
    }
    super::bcast(local, Target::default(), 0).await
}

pub async fn bcast<T: Team>(local: &T, remote: &T, mut data: Target<'_>, root: Root) -> Result {
    match root {
        Root::Here => remote.send(0, data.source()).await,
        Root::Beside => Ok(()),
        Root::Remote(root) => {
            let mut outcome = Outcome::new();
            if local.rank() == 0 {
                outcome.note(remote.receive(root, data.reborrow()).await)?;
            }
            outcome.end(super::bcast(local, data, 0).await)
        }
    }
}

pub async fn gather(remote: &impl Team, send: Source<'_>, receive: Target<'_>, root: Root) -> Result {
    gather_blocks(remote, send, even_targets(receive, remote.size()), root).await
}

pub async fn gatherv(remote: &impl Team, send: Source<'_>, receive: &mut [Buffer], root: Root) -> Result {
    gather_blocks(remote, send, targets(receive), root).await
}

async fn gather_blocks(remote: &impl Team, send: Source<'_>, receive: Targets<'_>, root: Root) -> Result {
    let mut batch = Batch::new(remote);
    match root {
        Root::Here => receive.into_iter().enumerate().for_each(|(from, block)| batch.receive(from, block)),
        Root::Beside => {}
        Root::Remote(root) => batch.send(root, send)?,
    }
    batch.wait().await
}

pub async fn scatter(remote: &impl Team, send: Source<'_>, receive: Target<'_>, root: Root) -> Result {
    scatter_blocks(remote, even_sources(send, remote.size()), receive, root).await
}

pub async fn scatterv(remote: &impl Team, send: &[Buffer], receive: Target<'_>, root: Root) -> Result {
    scatter_blocks(remote, listed(send), receive, root).await
}

async fn scatter_blocks<'a>(remote: &impl Team, send: impl Sources<'a>, receive: Target<'_>, root: Root) -> Result {
    let mut batch = Batch::new(remote);
    match root {
        Root::Here => (0..remote.size()).try_for_each(|to| batch.send(to, send(to)))?,
        Root::Beside => {}
        Root::Remote(root) => batch.receive(root, receive),
    }
    batch.wait().await
}

pub async fn allgather<T: Team>(local: &T, remote: &T, send: Source<'_>, receive: Target<'_>) -> Result {
    let cuts = Cuts::even(receive.count(), remote.size());
    allgather_parts(local, remote, send, (receive, cuts)).await
}

pub async fn allgatherv<T: Team>(local: &T, remote: &T, send: Source<'_>, receive: &mut [Buffer]) -> Result {
    let mut staging = Staging::for_blocks(receive)?;
    let result = allgather_parts(local, remote, send, staging.parts()).await;
    staging.unpack(receive);
    result
}

async fn allgather_parts<T: Team>(
    local: &T,
    remote: &T,
    send: Source<'_>,
    (mut all, cuts): (Target<'_>, Cuts<'_>),
) -> Result {
    let (mut batch, mut outcome) = (Batch::new(remote), Outcome::new());
    batch.send(0, send)?;
    if local.rank() == 0 {
        let blocks = cuts.targets(all.reborrow(), remote.size());
        blocks.into_iter().enumerate().for_each(|(from, block)| batch.receive(from, block));
    }
    outcome.note(batch.wait().await)?;
    outcome.end(super::bcast(local, all, 0).await)
}

pub async fn alltoall<T: Team>(local: &T, remote: &T, send: Source<'_>, receive: Target<'_>) -> Result {
    let (send, mut receive) = (even_sources(send, remote.size()), even_targets(receive, remote.size()));
    pairwise(remote, 0..local.size().max(remote.size()), send, &mut receive, None, Empties::Travel).await
}

/// Also the w form.
pub async fn alltoallv<T: Team>(local: &T, remote: &T, send: &[Buffer], receive: &mut [Buffer]) -> Result {
    pairwise(remote, 0..local.size().max(remote.size()), listed(send), &mut targets(receive), None, Empties::Skip).await
}

pub async fn reduce<T: Team>(
    local: &T,
    remote: &T,
    send: Source<'_>,
    receive: Target<'_>,
    reduction: &Reduction,
    root: Root,
) -> Result {
    match root {
        Root::Here => remote.receive(0, receive).await,
        Root::Beside => Ok(()),
        Root::Remote(root) => {
            let (mut total, mut outcome) = (scratch_if(local.rank() == 0, send)?, Outcome::new());
            outcome.note(super::reduce(local, Some(send), total.target(), reduction, 0).await)?;
            if local.rank() == 0 {
                remote.send(root, total.source()).await?;
            }
            outcome.finish()
        }
    }
}

pub async fn allreduce<T: Team>(
    local: &T,
    remote: &T,
    send: Source<'_>,
    mut receive: Target<'_>,
    reduction: &Reduction,
) -> Result {
    let mut outcome = Outcome::new();
    outcome.note(trade_totals(local, remote, send, receive.reborrow(), reduction).await)?;
    outcome.end(super::bcast(local, receive, 0).await)
}

/// `counts` has one entry per rank of the local group.
pub async fn reduce_scatter<T: Team>(
    local: &T,
    remote: &T,
    send: Source<'_>,
    receive: Target<'_>,
    counts: &[usize],
    reduction: &Reduction,
) -> Result {
    let (mut theirs, starts, mut outcome) =
        (scratch_if(local.rank() == 0, send)?, starts(counts.iter().copied()), Outcome::new());
    outcome.note(trade_totals(local, remote, send, theirs.target(), reduction).await)?;
    outcome.end(super::scatter::flat(local, Cuts::At(&starts).sources(theirs.source()), Some(receive), 0).await)
}

/// `send` holds one block per rank of the local group.
pub async fn reduce_scatter_block<T: Team>(
    local: &T,
    remote: &T,
    send: Source<'_>,
    receive: Target<'_>,
    reduction: &Reduction,
) -> Result {
    let (mut theirs, mut outcome) = (scratch_if(local.rank() == 0, send)?, Outcome::new());
    outcome.note(trade_totals(local, remote, send, theirs.target(), reduction).await)?;
    let (algorithm, blocks) =
        (Shape::of(local).rooted(local.allows_short()), even_sources(theirs.source(), local.size()));
    outcome.end(super::scatter::run(algorithm, local, blocks, Some(receive), 0).await)
}

/// Leaves the other group's total in `theirs` at rank 0.
async fn trade_totals<T: Team>(
    local: &T,
    remote: &T,
    send: Source<'_>,
    theirs: Target<'_>,
    reduction: &Reduction,
) -> Result {
    let (mut ours, mut outcome) = (scratch_if(local.rank() == 0, send)?, Outcome::new());
    outcome.note(super::reduce(local, Some(send), ours.target(), reduction, 0).await)?;
    if local.rank() == 0 {
        outcome.note(exchange(remote, 0, ours.source(), 0, theirs).await)?;
    }
    outcome.finish()
}
