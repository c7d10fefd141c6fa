//! Offers with a key, whose receiver fetches the data without the sender's help.
//!
//! The wire cannot be called while it lends out a frame, so what a frame asks of it waits as a chore until the next flush.

use rustc_hash::{FxHashMap, FxHashSet};

use super::frame::Frame;
use super::{Engine, State};
use crate::{Fetch, Peer, Wire};

#[derive(Clone)]
pub(super) enum Chore {
    Fetch { receive: u32, key: Box<[u8]> },
    RevokeKey { send: u32 },
}

#[derive(Default)]
pub(super) struct Keyed {
    /// The sends whose keys are out.
    pub offers: FxHashSet<u32>,
    /// For each receive that fetches, its peer's send.
    fetches: FxHashMap<u32, u32>,
}

impl<W: Wire, X: Default> Engine<W, X> {
    /// Returns whether there were any.
    pub(super) fn do_chores(&mut self, peer: Peer) -> bool {
        let chores = std::mem::take(&mut self.state.links[peer.index()].chores);
        for chore in &chores {
            match *chore {
                Chore::RevokeKey { send } => self.wire.revoke_key(peer, send),
                Chore::Fetch { receive, ref key } => {
                    let operation = &mut self.state.operations[receive];
                    match self.wire.fetch(peer, key, receive, operation.buffer.target(), operation.due) {
                        Fetch::Started => {}
                        ended => self.state.end_fetch(receive, ended == Fetch::Done),
                    }
                }
            }
        }
        !chores.is_empty()
    }

    /// After this, no transport touches the operation's buffer unless the engine asks.
    pub(super) fn take_back_buffer(&mut self, id: u32) {
        if self.state.keyed.offers.remove(&id) {
            self.wire.revoke_key(self.state.operations[id].peer, id);
        }
        while self.state.keyed.fetches.contains_key(&id) {
            self.progress();
        }
    }

    /// For a peer that has died.
    pub(super) fn drop_keys_of(&mut self, dead: Peer) {
        let State { keyed, operations, links, .. } = &mut self.state;
        keyed.fetches.retain(|&receive, _| operations[receive].peer != dead);
        let due = links[dead.index()].chores.iter().filter_map(|chore| match *chore {
            Chore::RevokeKey { send } => Some(send),
            Chore::Fetch { .. } => None,
        });
        for send in due.chain(keyed.offers.extract_if(|&send| operations[send].peer == dead)) {
            self.wire.revoke_key(dead, send);
        }
    }
}

impl<X> State<X> {
    pub(super) fn plan_fetch(&mut self, from: Peer, receive: u32, send: u32, key: &[u8]) {
        self.keyed.fetches.insert(receive, send);
        self.add_chore(from, Chore::Fetch { receive, key: key.into() });
    }

    pub(super) fn end_fetch(&mut self, receive: u32, has_succeeded: bool) {
        let Some(send) = self.keyed.fetches.remove(&receive) else { return };
        let operation = &self.operations[receive];
        let size = if has_succeeded { 0 } else { operation.due };
        self.answer(operation.peer, Frame::Accept { send, receive, size, signature: 0 });
        if has_succeeded {
            self.operations.end(receive, self.operations[receive].last_stage());
        }
    }

    /// For an offer that has been answered.
    pub(super) fn retire_key(&mut self, send: u32) {
        if !self.keyed.offers.is_empty() && self.keyed.offers.remove(&send) {
            self.add_chore(self.operations[send].peer, Chore::RevokeKey { send });
        }
    }

    fn add_chore(&mut self, peer: Peer, chore: Chore) {
        self.links[peer.index()].chores.push(chore);
        self.mark_backlogged(peer);
    }
}
