//! Puts and gets that a network adapter does, on members of other hosts. Accumulates never go this way: an adapter's
//! atomics are not atomic against a processor's, and cover neither all operations nor all types.

use std::sync::OnceLock;

use ferry_datatype::{Memory, Shared};
use ferry_transport::adapter::{Adapter, Exposure, Remote};

use crate::collective::internal;
use crate::comm::Comm;
use crate::error::Result;
use crate::sync::Mutex;

/// A provider in software needs the target's help as a message does, and gathers no short operations.
const SHORTEST_IN_SOFTWARE: usize = 256 << 10;

/// Its key is learnt when it is first needed, since that connects.
type Member = (Box<[u8]>, OnceLock<Option<Remote>>);

pub(super) struct Remotes {
    adapter: &'static Adapter,
    /// Until the window is freed.
    own: Mutex<Option<Exposure>>,
    /// By rank.
    members: Box<[Member]>,
    reached: Mutex<Vec<usize>>,
}

/// `None` if there is no adapter, or it cannot take the memory.
pub(super) fn expose(comm: &Comm, memory: &Shared) -> Option<Exposure> {
    comm.process().adapter().filter(|_| memory.source().memory() == Memory::Host)?.expose(memory.clone())
}

impl Remotes {
    /// Collective, given the length of each member's key.
    pub fn trade_keys(comm: &Comm, own: Option<Exposure>, lengths: &[usize]) -> Result<Option<Self>> {
        let Some(&longest @ 1..) = lengths.iter().max() else { return Ok(None) };
        let mut key = own.as_ref().map_or(Vec::new(), |own| own.key().to_vec());
        key.resize(longest, 0);
        let keys = comm.block_on(internal::allgather_bytes(comm, &key))?;
        let members =
            keys.chunks(longest).zip(lengths).map(|(key, &len)| (key[..len].into(), OnceLock::new())).collect();
        Ok(comm.process().adapter().map(|adapter| Self {
            adapter,
            own: Mutex::new(own),
            members,
            reached: Mutex::default(),
        }))
    }

    /// `None` if so many bytes should go as messages, as all do until the adapter is known to reach the member.
    pub fn route(&self, comm: &Comm, rank: usize, len: usize) -> Option<&Remote> {
        let ((key, remote), peer) = (&self.members[rank], comm.group().peer(rank));
        let suits = !key.is_empty() && (len >= SHORTEST_IN_SOFTWARE || self.adapter.is_offloaded());
        if !suits || remote.get().is_none() && self.adapter.is_trying(peer) {
            return None;
        }
        remote.get_or_init(|| self.adapter.reach(peer, key).inspect(|_| self.reached.lock().push(rank))).as_ref()
    }

    pub fn is_complete(&self, rank: usize) -> bool {
        self.members[rank].1.get().and_then(Option::as_ref).is_none_or(Remote::is_complete)
    }

    /// Waits for the accesses to one rank, or to all.
    #[inline(never)]
    pub fn complete(&self, comm: &Comm, rank: Option<usize>) {
        let wait = |rank| comm.endpoint().wait_until(|| self.is_complete(rank).then_some(()));
        match rank {
            Some(rank) => wait(rank),
            None => { self.reached.lock().clone() }.into_iter().for_each(wait),
        }
    }

    pub fn conceal(&self) {
        self.own.lock().take();
    }
}
