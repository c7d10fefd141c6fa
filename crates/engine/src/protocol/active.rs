//! Active messages: streams of bytes that a handler takes in as they arrive, with no matching and no receive.
//!
//! A handler serves one context, and has a stream to and from each rank there. Its bytes keep their order with the
//! engine's messages, and may be cut anywhere on the way.

use std::any::Any;

use ferry_datatype::{Source, Target};

use super::backlog::Outgoing;
use super::frame::Frame;
use super::peers::Links;
use super::{Engine, State};
use crate::{Peer, Wire};

/// Sends the start of so many bytes from an offset, and tells how many went. `None` if there is no room.
pub type Outlet<'a> = &'a mut dyn FnMut(Source<'_>, usize, usize) -> Option<usize>;

/// It runs wherever the engine does, and so must never wait for progress.
pub trait Handler: Any + Send {
    /// Returns whether it wants to be polled from now on.
    fn deliver(&mut self, rank: u32, bytes: &[u8]) -> bool;

    /// Looks for work that no frame announces, and tells whether there was any. `None` ends the polling.
    fn poll(&mut self) -> Option<bool>;

    /// See [`crate::Sink::destination`].
    fn destination(&mut self, rank: u32, len: usize) -> Option<Target<'_>>;

    fn stored(&mut self, rank: u32, len: usize);

    /// A rank for which there are bytes now. It is named again only after its `send` has succeeded.
    fn next_ready(&mut self) -> Option<(Peer, u32)>;

    /// Sends all that there is for the rank. `None` if room ran out.
    fn send(&mut self, rank: u32, outlet: Outlet<'_>) -> Option<()>;

    /// The context is barred: no stream in it will be whole.
    fn abandon(&mut self);
}

pub(super) struct Service {
    own_rank: u32,
    pub handler: Box<dyn Handler>,
}

impl<W: Wire, X: Default> Engine<W, X> {
    /// Bytes for a context with no handler are dropped.
    pub fn add_handler(&mut self, context: u64, own_rank: u32, handler: Box<dyn Handler>) {
        self.state.services.insert(context, Service { own_rank, handler });
    }

    pub fn remove_handler(&mut self, context: u64) -> Option<Box<dyn Handler>> {
        self.state.services.remove(&context).map(|service| service.handler)
    }

    /// What `work` leaves to be sent waits for the next progress or message, unless it also returns true.
    #[inline(always)]
    pub fn with_handler<H: Handler, R>(&mut self, context: u64, work: impl FnOnce(&mut H) -> (R, bool)) -> R {
        let State { services, links, backlogged, .. } = &mut self.state;
        let handler = services.get_mut(&context).and_then(|it| (&mut *it.handler as &mut dyn Any).downcast_mut::<H>());
        let handler = handler.expect("the context has such a handler");
        let (result, sends_now) = work(handler);
        queue_output(context, handler, links, backlogged);
        if sends_now {
            self.flush();
        }
        result
    }

    /// For a thread that waits and has found nothing else to do. Returns whether any handler had work.
    #[inline(always)]
    pub fn poll_handlers(&mut self) -> bool {
        !self.state.polled.is_empty() && self.state.poll_handlers()
    }

    pub(super) fn send_active(&mut self, to: Peer, context: u64, rank: u32) -> Option<()> {
        let Some(Service { own_rank, handler }) = self.state.services.get_mut(&context) else { return Some(()) };
        let header = Frame::Active { context, rank: *own_rank }.encode();
        handler.send(rank, &mut |data, offset, len| self.wire.send_from(to, header, data, offset, len))
    }
}

impl<X> State<X> {
    #[inline(always)]
    pub(super) fn handle<R>(&mut self, context: u64, work: impl FnOnce(&mut dyn Handler) -> R) -> Option<R> {
        let handler = &mut *self.services.get_mut(&context)?.handler;
        let result = work(handler);
        queue_output(context, handler, &mut self.links, &mut self.backlogged);
        Some(result)
    }

    pub(super) fn on_active(&mut self, context: u64, rank: u32, bytes: &[u8]) {
        if self.handle(context, |handler| handler.deliver(rank, bytes)) == Some(true) && !self.polled.contains(&context)
        {
            self.polled.push(context);
        }
    }

    #[inline(never)]
    fn poll_handlers(&mut self) -> bool {
        (0..self.polled.len()).rev().fold(false, |moved, at| {
            let polled = self.handle(self.polled[at], |handler| handler.poll()).flatten();
            if polled.is_none() {
                self.polled.swap_remove(at);
            }
            moved || polled == Some(true)
        })
    }
}

#[inline(always)]
fn queue_output(context: u64, handler: &mut (impl Handler + ?Sized), links: &mut Links, backlogged: &mut Vec<Peer>) {
    while let Some((peer, rank)) = handler.next_ready() {
        let link = &mut links[peer.index()];
        link.ordered.push_back(Outgoing::Active { context, rank });
        if !std::mem::replace(&mut link.backlogged, true) {
            backlogged.push(peer);
        }
    }
}
