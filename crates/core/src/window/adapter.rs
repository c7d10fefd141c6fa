//! The members' memory as a network adapter reaches it, for puts and gets on other hosts.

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
    /// Each member's own address of its memory, if the adapters do the accumulates.
    pub atomic_bases: Option<Box<[usize]>>,
}

/// `None` if there is no adapter, if it cannot take the memory, or if the key would leave the job.
pub(super) fn expose(comm: &Comm, memory: &Shared) -> Option<Exposure> {
    let (adapter, has_guests) = (comm.process().adapter()?, comm.group().peers().any(|it| comm.process().is_guest(it)));
    (memory.source().memory() == Memory::Host && !has_guests).then(|| adapter.expose(memory.clone()))?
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
            atomic_bases: None,
        }))
    }

    pub fn with_atomics(self, atomic_bases: Option<Box<[usize]>>) -> Self {
        Self { atomic_bases, ..self }
    }

    /// `None` if so many bytes should go as messages, as all do until the adapter is known to reach the member.
    pub fn route(&self, comm: &Comm, rank: usize, len: usize) -> Option<&Remote> {
        (len >= SHORTEST_IN_SOFTWARE || self.adapter.is_offloaded()).then(|| self.reach(comm, rank))?
    }

    /// `None` unless the adapter is known to reach the member's memory.
    pub fn reach(&self, comm: &Comm, rank: usize) -> Option<&Remote> {
        let ((key, remote), peer) = (&self.members[rank], comm.group().peer(rank));
        if key.is_empty() || remote.get().is_none() && self.adapter.is_trying(peer) {
            return None;
        }
        remote.get_or_init(|| self.adapter.reach(peer, key).inspect(|_| self.reached.lock().push(rank))).as_ref()
    }

    /// Whether the adapter can update the memory of all these members. It waits until it has tried them.
    pub fn can_update(&self, comm: &Comm, ranks: &[usize]) -> bool {
        let is_on_trial = |&&rank: &&usize| self.adapter.is_trying(comm.group().peer(rank));
        self.adapter.has_atomics() && {
            comm.endpoint().wait_until(|| (ranks.iter().filter(is_on_trial).count() == 0).then_some(()));
            ranks.iter().all(|&rank| self.reach(comm, rank).is_some())
        }
    }

    fn reached(&self, rank: usize) -> Option<&Remote> {
        self.members[rank].1.get()?.as_ref()
    }

    /// The number of the latest access to this rank.
    pub fn latest(&self, rank: usize) -> u64 {
        self.reached(rank).map_or(0, Remote::latest)
    }

    pub fn is_complete_up_to(&self, rank: usize, number: u64) -> bool {
        self.reached(rank).is_none_or(|remote| remote.is_complete_up_to(number))
    }

    /// Waits for the accesses so far to one rank, or to all.
    #[inline(never)]
    pub fn complete(&self, comm: &Comm, rank: Option<usize>) {
        let wait = |rank| {
            let latest = self.latest(rank);
            comm.endpoint().wait_until(|| self.is_complete_up_to(rank, latest).then_some(()))
        };
        match rank {
            Some(rank) => wait(rank),
            None => { self.reached.lock().clone() }.into_iter().for_each(wait),
        }
    }

    pub fn conceal(&self) {
        self.own.lock().take();
    }
}
