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

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fetch {
    Done,
    /// It ends with [`Sink::fetched`].
    Started,
    /// The sender is asked to send the data in frames.
    Refused,
}

/// What a cheap look at all peers shows.
pub enum Waiting {
    Nothing,
    From(Peer),
    /// Only a poll can tell.
    Unknown,
}

pub trait Wire {
    /// Sends one frame with as much of `len` bytes of payload as suits the transport, written by `fill`.
    /// Returns how much that was, or `None` if there is no room for a frame now.
    fn send(&mut self, to: Peer, header: Header, len: usize, fill: impl FnOnce(&mut [u8])) -> Option<usize>;

    /// Hands over frames that have arrived, a bounded number of them. Returns whether there were any.
    fn poll(&mut self, deliver: impl FnMut(Peer, &Header, &[u8])) -> bool;

    /// Shows the next frame from one peer, and removes it if `take` returns true.
    /// Returns `None` if none has arrived, and `Some(false)` also where looking is not cheap.
    fn peek(&mut self, from: Peer, take: impl FnOnce(&Header, &[u8]) -> bool) -> Option<bool>;

    fn waiting_frame(&mut self) -> Waiting {
        Waiting::Unknown
    }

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

    /// Sends an offer, whose payload is `send` in little-endian order. A transport may add a *key* behind that, with which
    /// the receiver can [`fetch`](Wire::fetch) the data by itself. The payload must go whole.
    /// Returns whether there was a key, or `None` if there is no room for a frame now.
    fn offer(&mut self, to: Peer, header: Header, send: u32, _data: Source<'_>) -> Option<bool> {
        self.send(to, header, size_of::<u32>(), |out| out.copy_from_slice(&send.to_le_bytes())).map(|_| false)
    }

    /// Takes back the key of an offer, before the program learns that the send has ended. A fetch that has not ended by now
    /// must fail, since the memory may change.
    fn revoke_key(&mut self, _to: Peer, _send: u32) {}

    /// Reads the first `len` packed bytes of an offer that had a key. `into` stays valid until the fetch has ended, so every
    /// one that was started must end, if need be by failing, and before the wire falls silent about a dead peer.
    fn fetch(&mut self, _from: Peer, _key: &[u8], _receive: u32, _into: Target<'_>, _len: usize) -> Fetch {
        Fetch::Refused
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

    /// Whether to stop after a frame of `len` bytes that may have been awaited. A look behind it costs a
    /// cache miss, and a message there is best left where it is: its own receive may be posted next, which saves a copy.
    /// The wire `is_backed_up` if the last poll stopped too, as when the program seldom polls.
    #[inline(always)]
    fn is_sated(&mut self, _len: usize, _is_backed_up: bool) -> bool {
        false
    }

    /// Dense room for the next `len` bytes of a frame's payload, if they need no more than storing. Such a payload
    /// may be cut anywhere, and each part either delivered or written there.
    fn destination(&mut self, _header: &Header, _len: usize) -> Option<Target<'_>> {
        None
    }

    /// Says that `len` bytes were written at the start of the `destination`.
    fn stored(&mut self, _header: &Header, _len: usize) {}

    /// Ends a [`Fetch::Started`]. After one that has failed, the data comes in frames.
    fn fetched(&mut self, _receive: u32, _has_succeeded: bool) {}
}

impl<F: FnMut(Peer, &Header, &[u8])> Sink for F {
    #[inline(always)]
    fn deliver(&mut self, from: Peer, header: &Header, payload: &[u8]) {
        self(from, header, payload);
    }
}
