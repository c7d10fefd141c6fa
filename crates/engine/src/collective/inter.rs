//! Collectives on intercommunicators.
//!
//! `local` is this rank's group. The size, sends and receives of `remote` address the other group, while its rank is
//! the local one. Rank 0 of each group speaks for it.

use ferry_datatype::{Buffer, Reduction};

use super::Team;
use super::alltoall::{Empties, pairwise};
use super::blocks::{Blocks, Parts, Staging, scratch_like, starts};
use super::transfers::{Batch, Outcome, Result, exchange};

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
    let nothing = Buffer::empty();
    super::barrier::arrive(local).await?;
    if local.rank() == 0 {
        exchange(remote, 0, &nothing, 0, &nothing).await?;
    }
    super::bcast(local, &nothing, 0).await
}

pub async fn bcast<T: Team>(local: &T, remote: &T, data: &Buffer, root: Root) -> Result {
    match root {
        Root::Here => remote.send(0, data).await,
        Root::Beside => Ok(()),
        Root::Remote(root) => {
            let mut outcome = Outcome::new();
            if local.rank() == 0 {
                outcome.note(remote.receive(root, data).await)?;
            }
            outcome.end(super::bcast(local, data, 0).await)
        }
    }
}

pub async fn gather(remote: &impl Team, send: &Buffer, receive: &Buffer, root: Root) -> Result {
    gather_blocks(remote, send, &Parts::even(receive, remote.size()), root).await
}

pub async fn gatherv(remote: &impl Team, send: &Buffer, receive: &[Buffer], root: Root) -> Result {
    gather_blocks(remote, send, receive, root).await
}

async fn gather_blocks(remote: &impl Team, send: &Buffer, receive: &(impl Blocks + ?Sized), root: Root) -> Result {
    let mut batch = Batch::new(remote);
    match root {
        Root::Here => (0..remote.size()).for_each(|from| batch.receive(from, &receive.block(from))),
        Root::Beside => {}
        Root::Remote(root) => batch.send(root, send)?,
    }
    batch.wait().await
}

pub async fn scatter(remote: &impl Team, send: &Buffer, receive: &Buffer, root: Root) -> Result {
    scatter_blocks(remote, &Parts::even(send, remote.size()), receive, root).await
}

pub async fn scatterv(remote: &impl Team, send: &[Buffer], receive: &Buffer, root: Root) -> Result {
    scatter_blocks(remote, send, receive, root).await
}

async fn scatter_blocks(remote: &impl Team, send: &(impl Blocks + ?Sized), receive: &Buffer, root: Root) -> Result {
    let mut batch = Batch::new(remote);
    match root {
        Root::Here => (0..remote.size()).try_for_each(|to| batch.send(to, &send.block(to)))?,
        Root::Beside => {}
        Root::Remote(root) => batch.receive(root, receive),
    }
    batch.wait().await
}

pub async fn allgather<T: Team>(local: &T, remote: &T, send: &Buffer, receive: &Buffer) -> Result {
    allgather_parts(local, remote, send, Parts::even(receive, remote.size())).await
}

pub async fn allgatherv<T: Team>(local: &T, remote: &T, send: &Buffer, receive: &[Buffer]) -> Result {
    let staging = Staging::for_blocks(receive)?;
    let result = allgather_parts(local, remote, send, staging.parts()).await;
    staging.unpack(receive);
    result
}

async fn allgather_parts<T: Team>(local: &T, remote: &T, send: &Buffer, receive: Parts<'_>) -> Result {
    let (mut batch, mut outcome) = (Batch::new(remote), Outcome::new());
    batch.send(0, send)?;
    if local.rank() == 0 {
        (0..remote.size()).for_each(|from| batch.receive(from, &receive.block(from)));
    }
    outcome.note(batch.wait().await)?;
    outcome.end(super::bcast(local, receive.whole, 0).await)
}

pub async fn alltoall<T: Team>(local: &T, remote: &T, send: &Buffer, receive: &Buffer) -> Result {
    let (send, receive) = (Parts::even(send, remote.size()), Parts::even(receive, remote.size()));
    pairwise(remote, 0..local.size().max(remote.size()), &send, &receive, None, Empties::Travel).await
}

/// Also the w form.
pub async fn alltoallv<T: Team>(local: &T, remote: &T, send: &[Buffer], receive: &[Buffer]) -> Result {
    pairwise(remote, 0..local.size().max(remote.size()), send, receive, None, Empties::Skip).await
}

pub async fn reduce<T: Team>(
    local: &T,
    remote: &T,
    send: &Buffer,
    receive: &Buffer,
    reduction: &Reduction,
    root: Root,
) -> Result {
    match root {
        Root::Here => remote.receive(0, receive).await,
        Root::Beside => Ok(()),
        Root::Remote(root) => {
            let (total, mut outcome) = (at_leader(local, send)?, Outcome::new());
            outcome.note(super::reduce(local, Some(send), &total, reduction, 0).await)?;
            if local.rank() == 0 {
                remote.send(root, &total).await?;
            }
            outcome.finish()
        }
    }
}

pub async fn allreduce<T: Team>(
    local: &T,
    remote: &T,
    send: &Buffer,
    receive: &Buffer,
    reduction: &Reduction,
) -> Result {
    let mut outcome = Outcome::new();
    outcome.note(trade_totals(local, remote, send, receive, reduction).await)?;
    outcome.end(super::bcast(local, receive, 0).await)
}

/// `counts` has one entry per rank of the local group.
pub async fn reduce_scatter<T: Team>(
    local: &T,
    remote: &T,
    send: &Buffer,
    receive: &Buffer,
    counts: &[usize],
    reduction: &Reduction,
) -> Result {
    let (theirs, starts, mut outcome) = (at_leader(local, send)?, starts(counts.iter().copied()), Outcome::new());
    outcome.note(trade_totals(local, remote, send, &theirs, reduction).await)?;
    outcome.end(super::scatter::flat(local, &Parts::at(&theirs, &starts), Some(receive), 0).await)
}

/// `send` holds one block per rank of the local group.
pub async fn reduce_scatter_block<T: Team>(
    local: &T,
    remote: &T,
    send: &Buffer,
    receive: &Buffer,
    reduction: &Reduction,
) -> Result {
    let (theirs, mut outcome) = (at_leader(local, send)?, Outcome::new());
    outcome.note(trade_totals(local, remote, send, &theirs, reduction).await)?;
    outcome.end(super::scatter(local, &theirs, Some(receive), 0).await)
}

/// Leaves the other group's total in `theirs` at rank 0.
async fn trade_totals<T: Team>(local: &T, remote: &T, send: &Buffer, theirs: &Buffer, reduction: &Reduction) -> Result {
    let (ours, mut outcome) = (at_leader(local, send)?, Outcome::new());
    outcome.note(super::reduce(local, Some(send), &ours, reduction, 0).await)?;
    if local.rank() == 0 {
        outcome.note(exchange(remote, 0, &ours, 0, theirs).await)?;
    }
    outcome.finish()
}

/// Scratch that only rank 0 needs.
fn at_leader(local: &impl Team, model: &Buffer) -> Result<Buffer> {
    if local.rank() == 0 { scratch_like(model) } else { Ok(Buffer::empty()) }
}
