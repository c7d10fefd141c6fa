//! The sending side.

use ferry_datatype::{Buffer, Loan, Memory, Source};

use super::frame::Frame;
use super::operation::{Manner, Operation, Stage};
use super::table::Operations;
use super::{Engine, Obstacle, OperationId, Outcome, PeerState, State};
use crate::{Envelope, GRAIN, Peer, Wire};

/// Frames sent to one peer in one go, so that a long send leaves time to receive.
const BURST: usize = 8;
/// A synchronous send up to this long goes with its offer.
const LONGEST_FILLING: usize = 15 << 10;
/// More of a GPU's data may take several frames. Its operation reads them all in one copy.
const LONGEST_FROM_DEVICE: usize = 8 << 10;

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
    /// Starts a send. `None` means that it is already complete.
    #[inline(always)]
    pub fn send(&mut self, to: Peer, envelope: Envelope, data: Loan<'_>, manner: Manner) -> Option<OperationId> {
        let sent = self.state.send_at_once(&mut self.wire, to, envelope, data.source(), manner, false).err()?;
        std::hint::cold_path();
        let id = self.prepare_send(to, envelope, data.keep(), manner);
        self.queue_send(id.0, sent);
        Some(id)
    }

    /// Copies a message for this process straight to its receive, if that is posted. Returns whether it did. A periodic grid
    /// that is not divided in some dimension has such messages on every rank.
    #[inline(always)]
    pub fn hand_to_self(&mut self, to: Peer, envelope: Envelope, data: Source<'_>) -> bool {
        let Some(receive) = self.take_own_receive(to, envelope) else { return false };
        self.state.matched(receive, to, envelope, data.len()).buffer.target().copy_from(data);
        self.state.operations.end(receive, self.state.operations[receive].last_stage());
        true
    }

    /// No earlier message may be on its way. No thread needs waking either, since no wire can be peeked at while one sleeps.
    #[inline(always)]
    fn take_own_receive(&mut self, to: Peer, envelope: Envelope) -> Option<u32> {
        let state = &mut self.state;
        let is_plain = to == state.me && state.sent_at_once_below > 0 && state.backlogged.is_empty();
        (is_plain && self.wire.peek(to, |_, _| false).is_none()).then_some(())?;
        state.matcher.of(envelope.context).take_posted(envelope)
    }

    /// Like `send`, and drops the buffer when it is done with it.
    pub fn send_owned(&mut self, to: Peer, envelope: Envelope, data: Buffer, manner: Manner) -> Option<OperationId> {
        let sent = self.state.send_at_once(&mut self.wire, to, envelope, data.source(), manner, true).err()?;
        let id = self.prepare_send(to, envelope, data, manner);
        self.queue_send(id.0, sent);
        Some(id)
    }

    /// An idle send.
    #[inline(always)]
    pub fn prepare_send(&mut self, to: Peer, envelope: Envelope, data: Buffer, manner: Manner) -> OperationId {
        let (id, send) = self.state.operations.insert_with(Stage::Idle, data);
        (send.peer, send.envelope, send.manner) = (to, envelope, manner);
        send.set_result(Outcome::SENT);
        OperationId(id)
    }

    /// Starts an idle send. Returns whether it is still under way.
    #[inline(always)]
    pub fn start_send(&mut self, OperationId(id): OperationId) -> bool {
        let send = &mut self.state.operations[id];
        // It stays so if the send goes at once.
        send.stage = Stage::Done;
        let Operation { peer, envelope, ref buffer, manner, .. } = self.state.operations[id];
        let sent = self.state.send_at_once(&mut self.wire, peer, envelope, buffer.source(), manner, true);
        sent.map_err(|sent| self.queue_send(id, sent)).is_err()
    }

    /// `sent` is what a first frame has taken, if there was one.
    #[inline(never)]
    fn queue_send(&mut self, id: u32, sent: Option<usize>) {
        let state = &mut self.state;
        let send = &mut state.operations[id];
        let (to, envelope, size) = (send.peer, send.envelope, send.buffer.len());
        let link = &state.links[to.index()];
        state.tally.sent.count(size);
        send.stage = if sent.is_some() { Stage::Sending } else { Stage::Queued };
        (send.due, send.moved) = (size, sent.unwrap_or(0));
        send.place = link.first_place.wrapping_add(link.ordered.len() as u32);
        if let Some(obstacle) = state.failures.bar_on(envelope.context).or(link.failed.then_some(Obstacle::PeerFailed))
        {
            send.stage = obstacle.into();
            return;
        }
        state.if_numbering(|numbering| numbering.queued(to, envelope, size));
        if state.watch.audit {
            state.audit_send(id);
        }
        state.enqueue(to, Outgoing::Send(id));
        self.flush_link(to);
        self.state.note_if_drained(to);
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
            if link.is_drained() {
                link.backlogged = false;
                self.state.backlogged.swap_remove(at);
            }
        }
        moved
    }

    #[inline(always)]
    fn flush_link(&mut self, to: Peer) -> bool {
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
    fn is_paused_for(&self, size: usize) -> bool {
        self.paused.is_some_and(|least| size >= least)
    }
}

impl<X> State<X> {
    /// Sends a short message in one frame, if nothing has to go before it. Otherwise it tells what a first frame took.
    #[inline(always)]
    fn send_at_once(
        &self,
        wire: &mut impl Wire,
        to: Peer,
        envelope: Envelope,
        data: Source<'_>,
        manner: Manner,
        is_kept: bool,
    ) -> Result<(), Option<usize>> {
        let size = data.len();
        let is_plain = size < self.sent_at_once_below && self.backlogged.is_empty();
        // Once a first frame is out, the program may learn of it and free the datatype that the rest needs.
        let may_lose_datatype = || !is_kept && data.datatype().as_predefined().is_none();
        if manner == Manner::Synchronous
            || !is_plain && !self.is_unhindered(to, envelope.context, size)
            || size > GRAIN && (may_lose_datatype() || size > LONGEST_FROM_DEVICE && data.memory() == Memory::Device)
        {
            return Err(None);
        }
        let sent = wire.send_from(to, Frame::Eager { envelope, size }.encode(), data, 0, size);
        if sent == Some(size) && wire.has_departed(to) { Ok(()) } else { Err(sent) }
    }

    /// Whether the failures, pauses and backlogs all concern other sends.
    #[cold]
    #[inline(never)]
    fn is_unhindered(&self, to: Peer, context: u64, size: usize) -> bool {
        let link = &self.links[to.index()];
        let is_hindered =
            link.backlogged || link.is_paused_for(size) || link.failed || self.failures.bar_on(context).is_some();
        size <= self.limits.eager && !self.watch.sees_each_send() && !is_hindered
    }

    pub(super) fn set_paused(&mut self, peer: Peer, least: Option<usize>) {
        let was_paused = std::mem::replace(&mut self.links[peer.index()].paused, least).is_some();
        self.paused_links = self.paused_links + usize::from(least.is_some()) - usize::from(was_paused);
        self.review_sending();
    }

    pub(super) fn review_sending(&mut self) {
        let is_plain = !self.watch.sees_each_send() && !self.failures.have_occurred && self.paused_links == 0;
        self.sent_at_once_below = if is_plain { self.limits.eager.saturating_add(1) } else { 0 };
    }

    /// Spares the next send a place in the queue, where the link was the last to get a backlog.
    fn note_if_drained(&mut self, peer: Peer) {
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
