//! The frames that engines exchange.

use crate::{Envelope, Header};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Frame {
    /// A message that is sent unasked. The payload is its start, and `More` frames bring the rest.
    Eager {
        envelope: Envelope,
        size: usize,
    },
    More,
    /// `Eager`, from an engine that numbers its messages.
    Numbered {
        envelope: Envelope,
        size: usize,
    },
    /// Takes the place and the number of a message that was cancelled before it left.
    Unsent,
    /// A message that stays with the sender until it is accepted. The payload is the send's number.
    Offer {
        envelope: Envelope,
        size: usize,
    },
    /// The offer of a short synchronous send. Its data follows the number, so that accepting it ends the send. It is a plain
    /// offer if the transport took only part of that.
    FilledOffer {
        envelope: Envelope,
        size: usize,
    },
    /// An offer was matched: send `size` bytes of it.
    Accept {
        send: u32,
        receive: u32,
        size: usize,
        /// The type signature that the receiver expects, under an audit.
        signature: u64,
    },
    Data {
        receive: u32,
    },
    /// The sender cancels an offer. The answer is `Withdrawn`, unless an `Accept` is or will be on its way.
    Withdraw {
        send: u32,
    },
    Withdrawn {
        send: u32,
    },
    /// The receiver holds too much unexpected data: from now on, offer any message of `size` bytes or more.
    Pause {
        size: usize,
    },
    Resume,
    Revoke {
        context: u64,
    },
    /// Part of the stream from this rank to the context's handler.
    Active {
        context: u64,
        rank: u32,
    },
}

const KIND_SHIFT: u32 = 56;
/// The largest message, in bytes.
pub const MAX_SIZE: usize = (1 << KIND_SHIFT) - 1;

impl Frame {
    #[inline(always)]
    pub fn encode(self) -> Header {
        let pair = |low: u32, high: u32| u64::from(low) | u64::from(high) << 32;
        let (kind, context, numbers, size) = match self {
            Frame::Eager { envelope, size } => (0, envelope.context, envelope.source_and_tag(), size),
            Frame::Numbered { envelope, size } => (32, envelope.context, envelope.source_and_tag(), size),
            Frame::Unsent => (33, 0, 0, 0),
            Frame::More => (1, 0, 0, 0),
            Frame::Offer { envelope, size } => (2, envelope.context, envelope.source_and_tag(), size),
            Frame::FilledOffer { envelope, size } => (10, envelope.context, envelope.source_and_tag(), size),
            Frame::Accept { send, receive, size, signature } => (3, signature, pair(send, receive), size),
            Frame::Data { receive } => (4, 0, pair(0, receive), 0),
            Frame::Withdraw { send } => (5, 0, pair(send, 0), 0),
            Frame::Withdrawn { send } => (6, 0, pair(send, 0), 0),
            Frame::Pause { size } => (7, 0, 0, size),
            Frame::Resume => (8, 0, 0, 0),
            Frame::Revoke { context } => (9, context, 0, 0),
            Frame::Active { context, rank } => (48, context, pair(rank, 0), 0),
        };
        [context, numbers, kind << KIND_SHIFT | size as u64]
    }

    #[inline(always)]
    pub fn decode(header: &Header) -> Option<Frame> {
        let (envelope, size) = (envelope(header), header[2] as usize & MAX_SIZE);
        let (send, receive) = (header[1] as u32, (header[1] >> 32) as u32);
        Some(match header[2] >> KIND_SHIFT {
            0 => Frame::Eager { envelope, size },
            32 => Frame::Numbered { envelope, size },
            33 => Frame::Unsent,
            1 => Frame::More,
            2 => Frame::Offer { envelope, size },
            10 => Frame::FilledOffer { envelope, size },
            3 => Frame::Accept { send, receive, size, signature: header[0] },
            4 => Frame::Data { receive },
            5 => Frame::Withdraw { send },
            6 => Frame::Withdrawn { send },
            7 => Frame::Pause { size },
            8 => Frame::Resume,
            9 => Frame::Revoke { context: envelope.context },
            48 => Frame::Active { context: envelope.context, rank: send },
            _ => return None,
        })
    }

    /// The envelope, if this one frame holds a whole message.
    #[inline(always)]
    pub fn whole_message(header: &Header, payload: &[u8]) -> Option<Envelope> {
        (header[2] == payload.len() as u64).then(|| envelope(header))
    }
}

#[inline(always)]
fn envelope(header: &Header) -> Envelope {
    Envelope { context: header[0], source: header[1] as i32, tag: (header[1] >> 32) as i32 }
}
