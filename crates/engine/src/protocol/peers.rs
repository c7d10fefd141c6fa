//! Peers that come and go.

use std::collections::VecDeque;
use std::ops::{Index, IndexMut};

use super::{Engine, PeerState};
use crate::{Peer, Wire};

/// A link is made when it first differs from a new one. Until then a peer costs a zero word, in a page that the system
/// has not handed out yet.
pub(super) struct Links(Vec<Option<Box<PeerState>>>);

static NEW: PeerState = PeerState {
    ordered: VecDeque::new(),
    first_place: 0,
    bulk: VecDeque::new(),
    chores: Vec::new(),
    backlogged: false,
    paused: None,
    held_back: None,
    failed: false,
    assembling: None,
};

impl Links {
    pub fn new(peers: usize) -> Self {
        Self(vec![None; peers])
    }
}

impl Index<usize> for Links {
    type Output = PeerState;

    #[inline(always)]
    fn index(&self, peer: usize) -> &PeerState {
        self.0[peer].as_deref().unwrap_or(&NEW)
    }
}

impl IndexMut<usize> for Links {
    #[inline]
    fn index_mut(&mut self, peer: usize) -> &mut PeerState {
        self.0[peer].get_or_insert_default()
    }
}

impl<W: Wire, X> Engine<W, X> {
    /// Makes room for the peers numbered below `peers`.
    pub fn grow_to(&mut self, peers: usize) {
        self.state.links.0.resize(peers.max(self.state.links.0.len()), None);
    }

    /// Lets the number stand for another process, if nothing is under way with this one and the wire `lets_go` too.
    pub fn forget_peer(&mut self, peer: Peer, lets_go: impl FnOnce() -> bool) -> bool {
        let link = &self.state.links[peer.index()];
        let is_quiet = !link.backlogged && link.held_back.or(link.paused).is_none() && link.assembling.is_none();
        let is_over = is_quiet && !self.is_busy_with(|other, _| other == peer) && lets_go();
        self.state.links.0[peer.index()].take_if(|_| is_over);
        is_over
    }

    /// Whether an operation is under way, even a detached one, whose peer and context pass the test. The peer of an
    /// unmatched receive is this process.
    pub fn is_busy_with(&self, test: impl Fn(Peer, u64) -> bool) -> bool {
        !self.state.operations.unfinished(|operation| test(operation.peer, operation.envelope.context)).is_empty()
    }
}
