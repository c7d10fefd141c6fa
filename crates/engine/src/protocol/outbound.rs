//! Starting sends.

use ferry_datatype::{Buffer, Loan, Memory, Source};
use ferry_os::out_of_line;

use super::backlog::Outgoing;
use super::frame::Frame;
use super::operation::{Manner, Operation, Stage};
use super::{Engine, Obstacle, OperationId, Outcome, State};
use crate::{Envelope, GRAIN, Peer, Wire};

/// More of a GPU's data may take several frames. Its operation reads them all in one copy.
const LONGEST_FROM_DEVICE: usize = 8 << 10;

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

    /// Copies a dense message for this process straight to its receive, if that is posted. Returns whether it did. A periodic
    /// grid that is not divided in some dimension has such messages on every rank.
    #[inline(always)]
    pub fn hand_to_self(&mut self, to: Peer, envelope: Envelope, data: Source<'_>) -> bool {
        let Some(receive) = (to == self.state.me).then(|| self.take_own_receive(envelope, data)).flatten() else {
            return false;
        };
        let mut into = self.state.matched(receive, to, envelope, data.len()).buffer.target();
        match into.source().is_dense() {
            true => into.copy_from(data),
            // Programs count on buffering where the two overlap, which only a dense copy allows for.
            false => out_of_line(move || into.copy_from(Source::of(&data.to_vec()))),
        }
        self.state.operations.end(receive, self.state.operations[receive].last_stage());
        true
    }

    /// It must overtake no message that is on its way or was probed. No thread needs waking, since no wire can be peeked at
    /// while one sleeps.
    #[inline(always)]
    fn take_own_receive(&mut self, envelope: Envelope, data: Source<'_>) -> Option<u32> {
        let state = &mut self.state;
        let is_plain = data.len() < state.sent_at_once_below && data.is_dense();
        let is_next = state.backlogged.is_empty() && state.probed.is_none();
        (is_plain && is_next && self.wire.peek(state.me, |_, _| false).is_none()).then_some(())?;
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
}
