//! Ending an operation early.

use ferry_datatype::Buffer;

use super::backlog::Outgoing;
use super::frame::Frame;
use super::operation::Stage;
use super::unexpected::{Body, Message};
use super::{Engine, OperationId, PeerState, State};
use crate::{Peer, Wire};

impl<W: Wire, X: Default> Engine<W, X> {
    /// Cancels the operation if its data has not begun to move. Its outcome will tell.
    pub fn cancel(&mut self, id: OperationId) {
        self.end_early(id.0, Stage::Cancelled);
        // An offer to this same process needs nobody else's answer, so programs expect the outcome at once.
        while self.is_withdrawing_from_itself(id.0) && self.progress() {}
    }

    fn is_withdrawing_from_itself(&self, id: u32) -> bool {
        let operation = &self.state.operations[id];
        operation.stage == Stage::Withdrawing && operation.peer == self.state.me
    }

    /// An offer ends only when its receiver has answered.
    pub(super) fn end_early(&mut self, id: u32, ending: Stage) {
        let state = &mut self.state;
        let (peer, pattern) = (state.operations[id].peer, state.operations[id].envelope);
        match state.operations[id].stage {
            Stage::Posted => {
                state.matcher.of(pattern.context).remove_posted(pattern, id);
                state.fail(id, ending);
            }
            Stage::Queued => {
                let stand_in = if state.numbering.is_some() { Outgoing::Control(Frame::Unsent) } else { Outgoing::Gap };
                state.links[peer.index()].replace(state.operations[id].place, stand_in);
                state.operations.end(id, ending);
            }
            Stage::Offered => {
                state.operations[id].stage = Stage::Withdrawing;
                state.answer(peer, Frame::Withdraw { send: id });
                self.flush();
            }
            _ => {}
        }
    }

    /// Cancels and detaches the operation. Its buffer is not touched again, even if the peer carries on.
    pub fn abandon(&mut self, id: OperationId) {
        self.end_early(id.0, Stage::Cancelled);
        self.take_back_buffer(id.0);
        let operation = &mut self.state.operations[id.0];
        match operation.stage {
            Stage::Receiving => (operation.buffer, operation.combine) = (Buffer::default(), None),
            Stage::Withdrawing | Stage::Sending => {
                (operation.buffer, operation.holds_references) = (Buffer::from_bytes(&operation.buffer.to_vec()), true)
            }
            _ => {}
        }
        self.entry(id).detach();
    }
}

impl PeerState {
    fn replace(&mut self, place: u32, stand_in: Outgoing) {
        self.ordered[place.wrapping_sub(self.first_place) as usize] = stand_in;
        while self.ordered.pop_back_if(|last| *last == Outgoing::Gap).is_some() {}
    }
}

impl Message {
    /// The peer and its send, while the offer can be withdrawn.
    fn open_offer(&self) -> Option<(usize, u32)> {
        match self.body {
            Body::Offered { send, .. } if !self.claimed => Some((self.from.index(), send)),
            _ => None,
        }
    }
}

impl<X> State<X> {
    /// Ends a receive that has matched nothing.
    pub(super) fn fail(&mut self, receive: u32, ending: Stage) {
        let operation = &mut self.operations[receive];
        (operation.source, operation.tag) = (operation.envelope.source, operation.envelope.tag);
        self.operations.end(receive, ending);
    }

    pub(super) fn on_withdraw(&mut self, from: Peer, send: u32) {
        let (offer, messages) = ((from.index(), send), &self.messages);
        let open = || messages.iter().filter_map(|(id, message)| Some((message.open_offer()?, id as u32))).collect();
        let latest = self.offers.get_or_insert_with(open).remove(&offer);
        if let Some(id) = latest.filter(|&id| messages.get(id as usize).and_then(Message::open_offer) == Some(offer)) {
            self.matcher.of(self.messages.remove(id as usize).envelope.context).remove_unexpected(id);
            self.answer(from, Frame::Withdrawn { send });
        }
    }

    pub(super) fn on_withdrawn(&mut self, send: u32) {
        self.retire_key(send);
        let bar = self.failures.bar_on(self.operations[send].envelope.context);
        self.operations.end(send, bar.map_or(Stage::Cancelled, Stage::from));
    }
}
