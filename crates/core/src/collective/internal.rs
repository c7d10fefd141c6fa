//! Small collective steps for the library's own use, as in making a communicator, a window or a file.
//!
//! Each counts as one collective call, from the moment its future is made. On an intercommunicator they span the local
//! group, unless they say otherwise.

use std::sync::atomic::Ordering::Relaxed;

use ferry_datatype::{Buffer, Source, Target};
use ferry_engine::collective::{self as algorithms, Team};

use super::Allgather;
use super::forms::complete_as;
use crate::comm::Comm;
use crate::error::Result;

const LENGTH_BYTES: usize = size_of::<u64>();
/// Messages up to this long go with their length, in one step.
const SHORT: usize = 88;

/// Spans both groups of an intercommunicator.
pub fn barrier(comm: &Comm) -> impl Future<Output = Result<()>> + Send {
    let call = comm.next_call();
    async move {
        if comm.is_inter() {
            Ok(algorithms::inter::barrier(&comm.local_team(call), &comm.team(call)).await?)
        } else {
            Ok(algorithms::barrier(&comm.local_team(call)).await?)
        }
    }
}

/// Everyone's bytes, one after another in rank order. All give the same number.
pub fn allgather_bytes(comm: &Comm, own: &[u8]) -> impl Future<Output = Result<Vec<u8>>> + Send {
    let team = comm.local_team(comm.next_call());
    async move { allgather(&team, own).await }
}

/// [`allgather_bytes`] for a caller that waits, which may use the board of blocking calls.
pub fn allgather_now(comm: &Comm, own: &[u8]) -> Result<Vec<u8>> {
    if comm.is_inter() || comm.size() == 1 {
        return comm.block_on(allgather_bytes(comm, own));
    }
    let (number, call) = (comm.calls.load(Relaxed), comm.next_call());
    let mut step = Allgather { send: None, receive: Buffer::zeroed(own.len() * comm.size())? };
    step.receive.target().unpack(own.len() * comm.rank(), own);
    complete_as(&mut step, comm, call, number)?;
    Ok(step.receive.to_vec())
}

/// What each rank had for this one, given what this one has for each.
pub fn alltoallv_bytes(comm: &Comm, letters: &[Vec<u8>]) -> impl Future<Output = Result<Vec<Vec<u8>>>> + Send {
    let team = comm.local_team(comm.next_call());
    async move {
        let mut lengths: Vec<_> = letters.iter().map(|letter| length_of(letter)).collect();
        algorithms::alltoall(&team, None, Target::of(lengths.as_flattened_mut())).await?;
        let mut blocks = lengths.into_iter().map(room_for).collect::<Result<Vec<_>>>()?;
        let letters: Vec<_> = letters.iter().map(|letter| Buffer::from_bytes(letter)).collect();
        algorithms::alltoallv(&team, Some(&letters), &mut blocks).await?;
        Ok(blocks.iter().map(Buffer::to_vec).collect())
    }
}

/// The root's bytes. Those that the others pass are ignored.
pub fn bcast_bytes(comm: &Comm, bytes: &[u8], root: usize) -> impl Future<Output = Result<Vec<u8>>> + Send {
    let team = comm.local_team(comm.next_call());
    async move { bcast(&team, bytes, root).await }
}

/// On an intercommunicator: the bytes that rank 0 of the remote group passes.
pub fn swap_bytes(comm: &Comm, bytes: &[u8]) -> impl Future<Output = Result<Vec<u8>>> + Send {
    let call = comm.next_call();
    async move {
        let theirs = if comm.rank() == 0 { swap_with(&comm.team(call), 0, bytes).await? } else { Vec::new() };
        bcast(&comm.local_team(call), &theirs, 0).await
    }
}

/// Trades bytes with one other member.
pub async fn swap_with(team: &impl Team, partner: usize, bytes: &[u8]) -> Result<Vec<u8>> {
    let (own_length, mut length) = (length_of(bytes), [0; _]);
    let sends = [&own_length, bytes].map(|part| team.send(partner, Source::of(part)));
    team.receive(partner, Target::of(&mut length)).await?;
    let mut theirs = room_for(length)?;
    team.receive(partner, theirs.target()).await?;
    for send in sends {
        send.await?;
    }
    Ok(theirs.to_vec())
}

pub fn to_bytes(words: impl IntoIterator<Item = i32>) -> Vec<u8> {
    words.into_iter().flat_map(i32::to_le_bytes).collect()
}

pub fn to_words(bytes: &[u8]) -> Vec<i32> {
    bytes.as_chunks().0.iter().map(|&word| i32::from_le_bytes(word)).collect()
}

async fn allgather(team: &impl Team, own: &[u8]) -> Result<Vec<u8>> {
    let mut all = vec![0; own.len() * team.size()];
    algorithms::allgather(team, Some(Source::of(own)), Target::of(&mut all)).await?;
    Ok(all)
}

async fn bcast(team: &impl Team, bytes: &[u8], root: usize) -> Result<Vec<u8>> {
    let mut head = [0; LENGTH_BYTES + SHORT];
    head.iter_mut().zip(length_of(bytes).iter().chain(bytes)).for_each(|(place, byte)| *place = *byte);
    algorithms::bcast(team, Target::of(&mut head), root).await?;
    let length = Source::of(&head).to_array();
    if let length @ ..=SHORT = u64::from_le_bytes(length) as usize {
        return Ok(head[LENGTH_BYTES..][..length].to_vec());
    }
    let mut whole = if team.rank() == root { Buffer::from_bytes(bytes) } else { room_for(length)? };
    algorithms::bcast(team, whole.target(), root).await?;
    Ok(whole.to_vec())
}

fn length_of(bytes: &[u8]) -> [u8; LENGTH_BYTES] {
    (bytes.len() as u64).to_le_bytes()
}

fn room_for(length: [u8; LENGTH_BYTES]) -> Result<Buffer> {
    Ok(Buffer::zeroed(u64::from_le_bytes(length) as usize)?)
}
