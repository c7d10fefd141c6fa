//! Ending an operation early.

use ferry_datatype::Buffer;

use super::frame::Frame;
use super::inbound::Body;
use super::operation::Stage;
use super::outbound::Outgoing;
use super::{Engine, OperationId, State};
use crate::{Peer, Wire};

impl<W: Wire> Engine<W> {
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
                state.posted.remove(pattern, id);
                state.operations.end(id, ending);
            }
            Stage::Queued => {
                let ordered = &mut state.links[peer.index()].ordered;
                match ordered.iter().position(|&outgoing| outgoing == Outgoing::Send(id)) {
                    Some(at) if state.numbering.is_some() => ordered[at] = Outgoing::Control(Frame::Unsent),
                    Some(at) => _ = ordered.remove(at),
                    None => {}
                }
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
        let operation = &mut self.state.operations[id.0];
        match operation.stage {
            Stage::Receiving => (operation.buffer, operation.combine) = (Buffer::empty(), None),
            Stage::Withdrawing | Stage::Sending => operation.buffer = Buffer::from_bytes(&operation.buffer.to_vec()),
            _ => {}
        }
        self.detach(id);
    }
}

impl State {
    pub(super) fn on_withdraw(&mut self, from: Peer, send: u32) {
        let unmatched = self.messages.iter().find(|(_, message)| {
            message.from == from && !message.claimed && matches!(message.body, Body::Offered { send: s } if s == send)
        });
        if let Some((id, _)) = unmatched {
            self.unexpected.remove(id as u32);
            self.messages.remove(id);
            self.answer(from, Frame::Withdrawn { send });
        }
    }

    pub(super) fn on_withdrawn(&mut self, send: u32) {
        let bar = self.failures.bar_on(self.operations[send].envelope.context);
        self.operations.end(send, bar.map_or(Stage::Cancelled, Stage::Failed));
    }
}
