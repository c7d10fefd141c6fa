//! Groups: ordered sets of processes. They never change, so queries take no lock.

mod algebra;
mod bytes;
mod process_set;

use std::sync::{Arc, LazyLock, OnceLock};

pub use algebra::{Comparison, Selection};
use ferry_engine::Peer;
use ferry_engine::collective::Placement;
pub use process_set::ProcessSet;
use rustc_hash::FxHashMap;

use crate::object::Identity;
use crate::process::Process;
use crate::process::peers::Card;
use crate::session::Session;

pub struct Group {
    identity: Identity,
    size: usize,
    /// This process's rank, if it is a member.
    rank: Option<usize>,
    members: Members,
    /// `None` in the empty group alone.
    process: Option<&'static Process>,
    session: Option<Arc<Session>>,
    /// Keeps the numbers of its members from other jobs theirs.
    _guests: Box<[Arc<Card>]>,
    /// Worked out at the first collective call of any communicator over it.
    pub(crate) placement: OnceLock<Arc<Placement>>,
}

crate::object!(Group);

enum Members {
    /// Consecutive peers, which take no memory at any job size.
    From(Peer),
    /// With the rank of each, made when first asked for.
    Listed(Box<[Peer]>, OnceLock<FxHashMap<usize, usize>>),
}

impl Group {
    pub fn empty() -> Arc<Group> {
        static EMPTY: LazyLock<Arc<Group>> = LazyLock::new(|| {
            let identity = Identity::predefined("MPI_GROUP_EMPTY");
            Arc::new(Group {
                identity,
                size: 0,
                rank: None,
                members: Members::From(Peer(0)),
                process: None,
                session: None,
                _guests: [].into(),
                placement: OnceLock::new(),
            })
        });
        EMPTY.clone()
    }

    /// Of ranks of this job.
    pub fn consecutive(process: &'static Process, first: Peer, size: usize) -> Arc<Group> {
        let rank = process.job.rank.checked_sub(first.index()).filter(|&rank| rank < size);
        Arc::new(Group {
            identity: Identity::default(),
            size,
            rank,
            members: Members::From(first),
            process: Some(process),
            session: None,
            _guests: [].into(),
            placement: OnceLock::new(),
        })
    }

    /// The peers must be distinct.
    pub(crate) fn of(process: &'static Process, session: Option<&Arc<Session>>, peers: Vec<Peer>) -> Arc<Group> {
        let Some(&first) = peers.first() else { return Group::empty() };
        let (size, own) = (peers.len(), process.job.rank);
        let rank = peers.iter().position(|peer| peer.index() == own);
        let has_guests = peers.iter().any(|&peer| process.is_guest(peer));
        let _guests =
            if has_guests { peers.iter().filter_map(|&peer| process.guest(peer)).collect() } else { [].into() };
        let is_consecutive = peers.windows(2).all(|pair| pair[0].0 + 1 == pair[1].0);
        let members =
            if is_consecutive { Members::From(first) } else { Members::Listed(peers.into(), OnceLock::new()) };
        Arc::new(Group {
            identity: Identity::default(),
            size,
            rank,
            members,
            process: Some(process),
            session: session.cloned(),
            _guests,
            placement: OnceLock::new(),
        })
    }

    /// Some of its members, which must be distinct.
    pub(crate) fn with_members(&self, peers: Vec<Peer>) -> Arc<Group> {
        self.process.map_or_else(Group::empty, |process| Group::of(process, self.session(), peers))
    }

    /// The session that it derives from, if any.
    pub fn session(&self) -> Option<&Arc<Session>> {
        self.session.as_ref()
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
            Members::Listed(peers, _) => peers[rank],
        }
    }

    /// The first peer and the size. If the peers are not consecutive, the run is empty.
    #[inline]
    pub(crate) fn as_run(&self) -> (Peer, u32) {
        if let Members::From(first) = self.members { (first, self.size as u32) } else { (Peer(0), 0) }
    }

    pub fn rank_of(&self, peer: Peer) -> Option<usize> {
        match &self.members {
            Members::From(first) => peer.index().checked_sub(first.index()).filter(|&rank| rank < self.size),
            Members::Listed(peers, ranks) => {
                let index = || peers.iter().map(|peer| peer.index()).zip(0..).collect();
                ranks.get_or_init(index).get(&peer.index()).copied()
            }
        }
    }

    pub fn contains(&self, peer: Peer) -> bool {
        self.rank_of(peer).is_some()
    }

    pub fn peers(&self) -> impl ExactSizeIterator<Item = Peer> {
        (0..self.size).map(|rank| self.peer(rank))
    }
}
