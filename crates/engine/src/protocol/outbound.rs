//! The sending side.

use ferry_datatype::{Buffer, Bytes};

use super::frame::Frame;
use super::operation::{Manner, Operation, Operations, Stage};
use super::{Engine, Link, Obstacle, OperationId, State};
use crate::{Envelope, Peer, Wire};

/// Frames sent to one peer in one go, so that a long send leaves time to receive.
const BURST: usize = 8;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Outgoing {
    Send(u32),
    Control(Frame),
    /// What a cancelled send leaves, so that the others keep their places.
    Gap,
}

impl<W: Wire> Engine<W> {
    /// Starts a send. `None` means that it is already complete.
    #[inline(always)]
    pub fn send(&mut self, to: Peer, envelope: Envelope, data: &Buffer) -> Option<OperationId> {
        let (size, mut sent) = (data.len(), None);
        if self.state.sends_at_once(to, size) {
            sent = self.wire.send_from(to, Frame::Eager { envelope, size }.encode(), data, 0, size);
            if sent == Some(size) && self.wire.has_departed(to) {
                return None;
            }
        }
        Some(self.queue_send(to, envelope.context, (envelope.source, envelope.tag), data, sent, Manner::Standard))
    }

    /// The common case of `send`. `None` means that nothing was done.
    #[inline(always)]
    pub fn try_send(&mut self, to: Peer, envelope: Envelope, data: Bytes<'_>) -> Option<()> {
        let header = Frame::Eager { envelope, size: data.size() }.encode();
        if self.state.sends_at_once(to, data.size()) { self.wire.try_send(to, header, data) } else { None }
    }

    /// Starts a send that completes only once it is matched.
    pub fn send_synchronous(&mut self, to: Peer, envelope: Envelope, data: &Buffer) -> OperationId {
        self.queue_send(to, envelope.context, (envelope.source, envelope.tag), data, None, Manner::Synchronous)
    }

    /// Starts a send that completes even if it is never matched.
    pub fn send_unasked(&mut self, to: Peer, envelope: Envelope, data: &Buffer) -> OperationId {
        self.queue_send(to, envelope.context, (envelope.source, envelope.tag), data, None, Manner::Unasked)
    }

    /// Takes the envelope in parts, so that `send` keeps it in registers.
    #[inline(never)]
    fn queue_send(
        &mut self,
        to: Peer,
        context: u64,
        (source, tag): (i32, i32),
        data: &Buffer,
        sent: Option<usize>,
        manner: Manner,
    ) -> OperationId {
        self.state.tally.sent.count(data.len());
        let stage = if sent.is_some() { Stage::Sending } else { Stage::Queued };
        let (size, envelope) = (data.len(), Envelope { context, source, tag });
        let (id, send) = self.state.operations.insert(stage, to, envelope, data.clone());
        (send.size, send.due, send.moved, send.manner) = (size, size, sent.unwrap_or(0), manner);
        let link = &self.state.links[to.index()];
        send.place = link.first_place.wrapping_add(link.ordered.len() as u32);
        if let Some(obstacle) = self.state.failures.bar_on(context).or(link.failed.then_some(Obstacle::PeerFailed)) {
            send.stage = Stage::Failed(obstacle);
        } else {
            self.state.if_numbering(|numbering| numbering.queued(to, envelope, size));
            if self.state.audit.is_some() {
                self.state.audit_send(id);
            }
            self.state.enqueue(to, Outgoing::Send(id));
            self.flush_link(to);
        }
        OperationId(id)
    }

    /// Sends what now fits. Returns whether anything went.
    #[inline(always)]
    pub(super) fn flush(&mut self) -> bool {
        !self.state.backlogged.is_empty() && self.flush_backlog()
    }

    #[inline(never)]
    fn flush_backlog(&mut self) -> bool {
        let mut moved = false;
        for at in (0..self.state.backlogged.len()).rev() {
            let peer = self.state.backlogged[at];
            moved |= self.flush_link(peer);
            let link = &mut self.state.links[peer.index()];
            if link.ordered.is_empty() && link.bulk.is_empty() {
                link.backlogged = false;
                self.state.backlogged.swap_remove(at);
            }
        }
        moved
    }

    fn flush_link(&mut self, to: Peer) -> bool {
        let mut moved = false;
        while self.send_ordered(to).is_some() {
            moved = true;
        }
        if self.state.links[to.index()].ordered.is_empty() {
            moved |= (0..BURST).map_while(|_| self.send_bulk(to)).count() > 0;
        }
        moved
    }

    /// Sends one frame. `None` if there is none, or no room.
    fn send_ordered(&mut self, to: Peer) -> Option<()> {
        let State { links, operations, limits, tally, numbering, .. } = &mut self.state;
        let link = &mut links[to.index()];
        let finished = match *link.ordered.front()? {
            Outgoing::Control(frame) => self.wire.send(to, frame.encode(), 0, |_| {}).map(|_| true)?,
            Outgoing::Gap => true,
            Outgoing::Send(id) => {
                let Operation { envelope, size, stage, manner, .. } = operations[id];
                if stage == Stage::Sending {
                    send_piece(&mut self.wire, operations, id, Frame::More)?
                } else if manner == Manner::Synchronous
                    || manner == Manner::Standard && (link.is_paused_for(size) || size > limits.eager)
                {
                    let (offer, number) = (Frame::Offer { envelope, size }, id.to_le_bytes());
                    self.wire.send(to, offer.encode(), number.len(), |out| out.copy_from_slice(&number))?;
                    tally.offered.count(size);
                    operations[id].stage = Stage::Offered;
                    true
                } else if numbering.is_some() {
                    send_piece(&mut self.wire, operations, id, Frame::Numbered { envelope, size })?
                } else {
                    send_piece(&mut self.wire, operations, id, Frame::Eager { envelope, size })?
                }
            }
        };
        if finished {
            link.ordered.pop_front();
            link.first_place = link.first_place.wrapping_add(1);
        }
        Some(())
    }

    fn send_bulk(&mut self, to: Peer) -> Option<()> {
        let bulk = &mut self.state.links[to.index()].bulk;
        let &(send, receive) = bulk.front()?;
        if send_piece(&mut self.wire, &mut self.state.operations, send, Frame::Data { receive })? {
            bulk.pop_front();
        }
        Some(())
    }
}

/// Sends the next part of the operation's data. Returns whether that completed it, or `None` if there was no room.
fn send_piece(wire: &mut impl Wire, operations: &mut Operations, id: u32, frame: Frame) -> Option<bool> {
    let send = &mut operations[id];
    if send.stage != Stage::Sending || send.moved < send.due {
        send.moved += wire.send_from(send.peer, frame.encode(), &send.buffer, send.moved, send.due - send.moved)?;
        send.stage = Stage::Sending;
    }
    let finished = send.moved == send.due;
    if finished {
        wire.has_departed(send.peer).then_some(())?;
        operations.end(id, Stage::Done);
    }
    Some(finished)
}

impl Link {
    #[inline(always)]
    fn is_paused_for(&self, size: usize) -> bool {
        self.paused.is_some_and(|least| size >= least)
    }
}

impl State {
    #[inline(always)]
    fn sends_at_once(&self, to: Peer, size: usize) -> bool {
        self.links.made(to).is_none_or(|link| !link.backlogged && !link.is_paused_for(size))
            && size < self.sent_at_once_below
    }

    pub(super) fn enqueue(&mut self, to: Peer, outgoing: Outgoing) {
        self.links[to.index()].ordered.push_back(outgoing);
        self.mark_backlogged(to);
    }

    pub(super) fn answer(&mut self, to: Peer, frame: Frame) {
        self.enqueue(to, Outgoing::Control(frame));
    }

    /// The peer has accepted `size` bytes of an offer.
    pub(super) fn on_accept(&mut self, from: Peer, send: u32, receive: u32, size: usize) {
        if size == 0 {
            return self.operations.end(send, Stage::Done);
        }
        let operation = &mut self.operations[send];
        (operation.stage, operation.due) = (Stage::Sending, size);
        self.links[from.index()].bulk.push_back((send, receive));
        self.mark_backlogged(from);
    }

    fn mark_backlogged(&mut self, peer: Peer) {
        if !std::mem::replace(&mut self.links[peer.index()].backlogged, true) {
            self.backlogged.push(peer);
        }
    }
}
