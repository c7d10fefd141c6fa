//! What waits to go to each peer, and sending it as the wire has room.

use ferry_datatype::{Memory, Source};

use super::frame::Frame;
use super::operation::{Manner, Operation, Stage};
use super::table::Operations;
use super::{Engine, PeerState, State};
use crate::{Envelope, Peer, Wire};

/// Frames sent to one peer in one go, so that a long send leaves time to receive.
const BURST: usize = 8;
/// A synchronous send up to this long goes with its offer.
const LONGEST_FILLING: usize = 15 << 10;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Outgoing {
    Send(u32),
    Control(Frame),
    /// All that a handler has for one of its ranks.
    Active {
        context: u64,
        rank: u32,
    },
    /// What a cancelled send leaves, so that the others keep their places.
    Gap,
}

impl<W: Wire, X: Default> Engine<W, X> {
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
            if link.is_drained() {
                link.backlogged = false;
                self.state.backlogged.swap_remove(at);
            }
        }
        moved
    }

    #[inline(always)]
    pub(super) fn flush_link(&mut self, to: Peer) -> bool {
        let mut moved = !self.state.links[to.index()].chores.is_empty() && self.do_chores(to);
        while !self.state.links[to.index()].ordered.is_empty() {
            if self.send_ordered(to).is_none() {
                return moved;
            }
            moved = true;
        }
        !self.state.links[to.index()].bulk.is_empty() && self.send_burst(to) || moved
    }

    /// Sends one frame. `None` if there is none, or no room.
    #[inline(never)]
    fn send_ordered(&mut self, to: Peer) -> Option<()> {
        let State { links, operations, limits, tally, numbering, keyed, .. } = &mut self.state;
        let link = &mut links[to.index()];
        let finished = match *link.ordered.front()? {
            Outgoing::Control(frame) => self.wire.send(to, frame.encode(), 0, |_| {}).map(|_| true)?,
            Outgoing::Gap => true,
            Outgoing::Active { context, rank } => self.send_active(to, context, rank).map(|()| true)?,
            Outgoing::Send(id) => {
                let Operation { envelope, due: size, stage, manner, .. } = operations[id];
                if stage == Stage::Sending {
                    send_piece(&mut self.wire, operations, id, Frame::More)?
                } else if manner == Manner::Synchronous
                    || manner == Manner::Standard && (link.is_paused_for(size) || size > limits.eager)
                {
                    let data = operations[id].buffer.source();
                    if size <= LONGEST_FILLING.min(limits.eager)
                        && link.paused.is_none()
                        && data.memory() == Memory::Host
                    {
                        send_filled_offer(&mut self.wire, to, envelope, id, data)?;
                    } else {
                        let offer = Frame::Offer { envelope, size }.encode();
                        keyed.offers.extend(self.wire.offer(to, offer, id, data)?.then_some(id));
                    }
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
            let link = &mut self.state.links[to.index()];
            link.ordered.pop_front();
            link.first_place = link.first_place.wrapping_add(1);
        }
        Some(())
    }

    #[inline(never)]
    fn send_burst(&mut self, to: Peer) -> bool {
        (0..BURST).map_while(|_| self.send_bulk(to)).count() > 0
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

fn send_filled_offer(wire: &mut impl Wire, to: Peer, envelope: Envelope, id: u32, data: Source<'_>) -> Option<usize> {
    let (header, number) = (Frame::FilledOffer { envelope, size: data.len() }.encode(), id.to_le_bytes());
    wire.send(to, header, number.len() + data.len(), |out| {
        let (start, rest) = out.split_at_mut(number.len());
        start.copy_from_slice(&number);
        data.pack(0, rest);
    })
}

/// Sends the next part of the operation's data. Returns whether that completed it, or `None` if there was no room.
fn send_piece<X>(wire: &mut impl Wire, operations: &mut Operations<X>, id: u32, frame: Frame) -> Option<bool> {
    let send = &mut operations[id];
    if send.stage != Stage::Sending || send.moved < send.due {
        send.holds_references |= send.buffer.source().memory() == Memory::Device;
        let (data, bytes) = send.buffer.read_piece(send.moved..send.due);
        send.moved += wire.send_from(send.peer, frame.encode(), data, bytes.start, bytes.len())?;
        send.stage = Stage::Sending;
    }
    let finished = send.moved == send.due;
    if finished {
        wire.has_departed(send.peer).then_some(())?;
        operations.end(id, Stage::Done);
    }
    Some(finished)
}

impl PeerState {
    fn is_drained(&self) -> bool {
        self.ordered.is_empty() && self.bulk.is_empty() && self.chores.is_empty()
    }

    #[inline(always)]
    pub(super) fn is_paused_for(&self, size: usize) -> bool {
        self.paused.is_some_and(|least| size >= least)
    }
}

impl<X> State<X> {
    /// Spares the next send a place in the queue, where the link was the last to get a backlog.
    pub(super) fn note_if_drained(&mut self, peer: Peer) {
        let link = &mut self.links[peer.index()];
        if link.is_drained() && self.backlogged.pop_if(|last| *last == peer).is_some() {
            link.backlogged = false;
        }
    }

    #[inline(always)]
    pub(super) fn enqueue(&mut self, to: Peer, outgoing: Outgoing) {
        self.links[to.index()].ordered.push_back(outgoing);
        self.mark_backlogged(to);
    }

    pub(super) fn answer(&mut self, to: Peer, frame: Frame) {
        self.enqueue(to, Outgoing::Control(frame));
    }

    /// The peer has accepted `size` bytes of an offer.
    pub(super) fn on_accept(&mut self, from: Peer, send: u32, receive: u32, size: usize) {
        self.retire_key(send);
        if size == 0 {
            return self.operations.end(send, Stage::Done);
        }
        let operation = &mut self.operations[send];
        (operation.stage, operation.due) = (Stage::Sending, size);
        self.links[from.index()].bulk.push_back((send, receive));
        self.mark_backlogged(from);
    }

    #[inline(always)]
    pub(super) fn mark_backlogged(&mut self, peer: Peer) {
        if !std::mem::replace(&mut self.links[peer.index()].backlogged, true) {
            self.backlogged.push(peer);
        }
    }
}
