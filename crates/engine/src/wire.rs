//! What the engine needs from a transport: ordered, reliable frames between peers.

use ferry_datatype::{Source, Target};

/// A process that this one can reach, numbered from 0. It is a peer of itself too.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Peer(pub u32);

impl Peer {
    #[inline(always)]
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// The engine's part of a frame. Transports carry it unread.
pub type Header = [u64; 3];

/// A payload this short goes whole.
pub const GRAIN: usize = 32;

pub trait Wire {
    /// Sends one frame with as much of `len` bytes of payload as suits the transport, written by `fill`.
    /// Returns how much that was, or `None` if there is no room for a frame now.
    fn send(&mut self, to: Peer, header: Header, len: usize, fill: impl FnOnce(&mut [u8])) -> Option<usize>;

    /// Hands over frames that have arrived, a bounded number of them. Returns whether there were any.
    fn poll(&mut self, deliver: impl FnMut(Peer, &Header, &[u8])) -> bool;

    /// Shows the next frame from one peer, and removes it if `take` returns true.
    /// Returns `None` if none has arrived, and `Some(false)` also where looking is not cheap.
    fn peek(&mut self, from: Peer, take: impl FnOnce(&Header, &[u8]) -> bool) -> Option<bool>;

    /// Whether a send may count as finished, once its frames are accepted. Where a job outlives its ranks, that is when
    /// the frames to this peer no longer depend on this process. Until then it is asked again, as if there were no room.
    #[inline(always)]
    fn has_departed(&mut self, _to: Peer) -> bool {
        true
    }

    /// `send` for part of a buffer, which a transport may read in place until it returns.
    #[inline(always)]
    fn send_from(&mut self, to: Peer, header: Header, data: Source<'_>, offset: usize, len: usize) -> Option<usize> {
        self.send(
            to,
            header,
            len,
            #[inline(always)]
            |out| data.pack(offset, out),
        )
    }

    /// `poll` for a sink, into whose buffers a transport may write in place.
    #[inline(always)]
    fn poll_into(&mut self, sink: &mut impl Sink) -> bool {
        self.poll(|from, header, payload| sink.deliver(from, header, payload))
    }
}

/// Takes the frames that arrive.
pub trait Sink {
    fn deliver(&mut self, from: Peer, header: &Header, payload: &[u8]);

    /// Whether to stop after a frame of `len` bytes that may have completed a receive. A long message behind it is best
    /// left where it is for now: its own receive may be posted next, which saves a copy.
    #[inline(always)]
    fn is_sated(&mut self, _len: usize) -> bool {
        false
    }

    /// Dense room for the next `len` bytes of a frame's payload, if they need no more than storing. Such a payload
    /// may be cut anywhere, and each part either delivered or written there.
    fn destination(&mut self, _header: &Header, _len: usize) -> Option<Target<'_>> {
        None
    }

    /// Says that `len` bytes were written at the start of the `destination`.
    fn stored(&mut self, _header: &Header, _len: usize) {}
}

impl<F: FnMut(Peer, &Header, &[u8])> Sink for F {
    #[inline(always)]
    fn deliver(&mut self, from: Peer, header: &Header, payload: &[u8]) {
        self(from, header, payload);
    }
}
