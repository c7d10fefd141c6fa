//! Groups: ordered sets of processes. They never change, so queries take no lock.

mod bytes;

use std::sync::{Arc, LazyLock};

use ferry_engine::Peer;

use crate::object::Identity;
use crate::runtime;

pub struct Group {
    identity: Identity,
    size: usize,
    /// This process's rank, if it is a member.
    rank: Option<usize>,
    members: Members,
}

crate::object!(Group);

enum Members {
    /// Consecutive peers, which take no memory at any job size.
    From(Peer),
    Listed(Box<[Peer]>),
}

impl Group {
    pub fn empty() -> Arc<Group> {
        static EMPTY: LazyLock<Arc<Group>> = LazyLock::new(|| {
            let identity = Identity::predefined("MPI_GROUP_EMPTY");
            Arc::new(Group { identity, size: 0, rank: None, members: Members::From(Peer(0)) })
        });
        EMPTY.clone()
    }

    pub fn consecutive(first: Peer, size: usize) -> Arc<Group> {
        let rank = runtime::process().job.rank.checked_sub(first.index()).filter(|&rank| rank < size);
        Arc::new(Group { identity: Identity::default(), size, rank, members: Members::From(first) })
    }

    /// The peers must be distinct.
    pub fn of(peers: Vec<Peer>) -> Arc<Group> {
        match peers.first() {
            None => Group::empty(),
            Some(&first) if peers.windows(2).all(|pair| pair[0].0 + 1 == pair[1].0) => {
                Group::consecutive(first, peers.len())
            }
            Some(_) => {
                let rank = peers.iter().position(|peer| peer.index() == runtime::process().job.rank);
                let (size, members) = (peers.len(), Members::Listed(peers.into()));
                Arc::new(Group { identity: Identity::default(), size, rank, members })
            }
        }
    }

    #[inline(always)]
    pub fn size(&self) -> usize {
        self.size
    }

    #[inline(always)]
    pub fn rank(&self) -> Option<usize> {
        self.rank
    }

    #[inline(always)]
    pub fn peer(&self, rank: usize) -> Peer {
        match &self.members {
            Members::From(first) => Peer(first.0 + rank as u32),
            Members::Listed(peers) => peers[rank],
        }
    }

    pub fn peers(&self) -> impl ExactSizeIterator<Item = Peer> {
        (0..self.size).map(|rank| self.peer(rank))
    }
}
