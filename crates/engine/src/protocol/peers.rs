//! Peers that come and go.

use super::{Engine, Link};
use crate::{Peer, Wire};

impl<W: Wire> Engine<W> {
    /// Makes room for the peers numbered below `peers`.
    pub fn grow_to(&mut self, peers: usize) {
        self.state.links.resize_with(peers.max(self.state.links.len()), Link::default);
    }

    /// Whether an operation is under way, even a detached one, whose peer and context pass the test. The peer of an
    /// unmatched receive is this process.
    pub fn is_busy_with(&self, test: impl Fn(Peer, u64) -> bool) -> bool {
        !self.state.operations.unfinished(|operation| test(operation.peer, operation.envelope.context)).is_empty()
    }
}
