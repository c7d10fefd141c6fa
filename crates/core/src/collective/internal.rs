//! Small collective steps for the library's own use, as in making a communicator, a window or a file.
//!
//! Each counts as one collective call, from the moment its future is made. On an intercommunicator they span the local
//! group, unless they say otherwise.

use ferry_datatype::Buffer;
use ferry_engine::collective::{self as algorithms, Team};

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

/// What each rank had for this one, given what this one has for each.
pub fn alltoallv_bytes(comm: &Comm, letters: &[Vec<u8>]) -> impl Future<Output = Result<Vec<Vec<u8>>>> + Send {
    let team = comm.local_team(comm.next_call());
    async move {
        let lengths = Buffer::from_bytes(&letters.iter().flat_map(|letter| length_of(letter)).collect::<Vec<_>>());
        algorithms::alltoall(&team, None, &lengths).await?;
        let blocks =
            lengths.to_vec().as_chunks().0.iter().map(|&length| room_for(length)).collect::<Result<Vec<_>>>()?;
        let letters: Vec<_> = letters.iter().map(|letter| Buffer::from_bytes(letter)).collect();
        algorithms::alltoallv(&team, Some(&letters), &blocks).await?;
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
    let sends = [&length_of(bytes), bytes].map(|part| team.send(partner, &Buffer::from_bytes(part)));
    let length = Buffer::zeroed(LENGTH_BYTES)?;
    team.receive(partner, &length).await?;
    let theirs = room_for(first_word(&length))?;
    team.receive(partner, &theirs).await?;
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

pub(super) async fn allgather(team: &impl Team, own: &[u8]) -> Result<Vec<u8>> {
    let all = Buffer::zeroed(own.len() * team.size())?;
    algorithms::allgather(team, Some(&Buffer::from_bytes(own)), &all).await?;
    Ok(all.to_vec())
}

async fn bcast(team: &impl Team, bytes: &[u8], root: usize) -> Result<Vec<u8>> {
    let head = Buffer::zeroed(LENGTH_BYTES + SHORT)?;
    head.unpack(0, &length_of(bytes));
    head.unpack(LENGTH_BYTES, &bytes[..bytes.len().min(SHORT)]);
    algorithms::bcast(team, &head, root).await?;
    if let length @ ..=SHORT = u64::from_le_bytes(first_word(&head)) as usize {
        return Ok(head.to_vec()[LENGTH_BYTES..][..length].to_vec());
    }
    let whole = if team.rank() == root { Buffer::from_bytes(bytes) } else { room_for(first_word(&head))? };
    algorithms::bcast(team, &whole, root).await?;
    Ok(whole.to_vec())
}

fn length_of(bytes: &[u8]) -> [u8; LENGTH_BYTES] {
    (bytes.len() as u64).to_le_bytes()
}

fn first_word(buffer: &Buffer) -> [u8; LENGTH_BYTES] {
    let mut word = [0; _];
    buffer.pack(0, &mut word);
    word
}

fn room_for(length: [u8; LENGTH_BYTES]) -> Result<Buffer> {
    Ok(Buffer::zeroed(u64::from_le_bytes(length) as usize)?)
}
