//! Lets a transport write accepted data straight into the receive buffer.

use ferry_datatype::Target;

use super::State;
use super::frame::Frame;
use super::operation::Stage;
use crate::{Header, Peer, Sink};

/// Copying this many bytes costs more than one more poll.
const WORTH_A_POLL: usize = 2048;

/// What a frame has brought that a caller may be waiting for.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum News {
    #[default]
    Nothing,
    /// It has completed one.
    Receive,
    /// An answer, something to answer, or the only message for a probe to find.
    Other,
}

impl News {
    #[inline(always)]
    pub fn only_if(self, holds: bool) -> Self {
        if holds { self } else { News::Nothing }
    }
}

impl<X> Sink for State<X> {
    #[inline(always)]
    fn deliver(&mut self, from: Peer, header: &Header, payload: &[u8]) {
        State::deliver(self, from, header, payload);
    }

    #[inline(always)]
    fn is_sated(&mut self, len: usize, is_backed_up: bool) -> bool {
        match std::mem::take(&mut self.news) {
            News::Nothing => false,
            News::Receive if len > WORTH_A_POLL => true,
            News::Receive => !self.has_more_posted,
            News::Other => !self.has_more_posted && !is_backed_up,
        }
    }

    fn destination(&mut self, header: &Header, len: usize) -> Option<Target<'_>> {
        if let Some(Frame::Active { context, rank }) = Frame::decode(header) {
            return self.services.get_mut(&context)?.handler.destination(rank, len);
        }
        let Some(Frame::Data { receive }) = Frame::decode(header) else { return None };
        let receive = &mut self.operations[receive];
        let only_stores = receive.stage == Stage::Receiving && receive.combine.is_none();
        receive.buffer.target().bytes(receive.moved, len).filter(|_| only_stores)
    }

    fn fetched(&mut self, receive: u32, has_succeeded: bool) {
        self.end_fetch(receive, has_succeeded);
    }

    fn stored(&mut self, header: &Header, len: usize) {
        if let Some(Frame::Active { context, rank }) = Frame::decode(header) {
            self.handle(context, |handler| handler.stored(rank, len));
        }
        let Some(Frame::Data { receive: id }) = Frame::decode(header) else { return };
        let receive = &mut self.operations[id];
        receive.moved += len;
        if receive.moved >= receive.due {
            self.operations.end(id, self.operations[id].last_stage());
        }
    }
}
