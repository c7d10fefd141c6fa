//! The checker's own messages: how they are written, and how they travel.

use std::ops::Range;

use ferry_datatype::Buffer;
use ferry_engine::{Envelope, Manner};

use crate::context::{ContextId, Lane};
use crate::progress::Route;

/// Only Ferry writes these bytes, so reading trusts them.
pub(super) trait Wire: Sized {
    fn put(&self, out: &mut Vec<u8>);
    fn take(from: &mut &[u8]) -> Self;

    fn encode(&self) -> Vec<u8> {
        let mut out = Vec::with_capacity(256);
        self.put(&mut out);
        out
    }

    fn decode(mut bytes: &[u8]) -> Self {
        Self::take(&mut bytes)
    }
}

/// Implements [`Wire`] for a struct, given all its fields.
macro_rules! wire {
    ($type:ident { $($field:ident),* }) => {
        impl $crate::tools::check::post::Wire for $type {
            fn put(&self, out: &mut Vec<u8>) {
                $($crate::tools::check::post::Wire::put(&self.$field, out);)*
            }

            fn take(from: &mut &[u8]) -> Self {
                Self { $($field: $crate::tools::check::post::Wire::take(from)),* }
            }
        }
    };
}
pub(super) use wire;

impl<const N: usize> Wire for [u8; N] {
    fn put(&self, out: &mut Vec<u8>) {
        out.extend_from_slice(self);
    }

    fn take(from: &mut &[u8]) -> Self {
        let bytes;
        (bytes, *from) = from.split_first_chunk().expect("the message is whole");
        *bytes
    }
}

macro_rules! integers {
    ($($type:ty),*) => {$(
        impl Wire for $type {
            fn put(&self, out: &mut Vec<u8>) {
                self.to_le_bytes().put(out);
            }

            fn take(from: &mut &[u8]) -> Self {
                Self::from_le_bytes(Wire::take(from))
            }
        }
    )*};
}
integers!(u8, i32, u64, usize, isize);

impl Wire for bool {
    fn put(&self, out: &mut Vec<u8>) {
        u8::from(*self).put(out);
    }

    fn take(from: &mut &[u8]) -> Self {
        u8::take(from) != 0
    }
}

impl<T: Wire> Wire for Vec<T> {
    fn put(&self, out: &mut Vec<u8>) {
        self.len().put(out);
        self.iter().for_each(|item| item.put(out));
    }

    fn take(from: &mut &[u8]) -> Self {
        (0..usize::take(from)).map(|_| T::take(from)).collect()
    }
}

pub(super) type Span = Range<isize>;
wire!(Span { start, end });

/// The checker's streams that go with the context of a program's communicator.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Stream {
    /// Notes that pair up with messages, and those that may not.
    Exact,
    Loose,
    /// A note for each partitioned send, and then one for each call that marks partitions ready.
    Plans,
    Partitions,
    /// The types of a collective call's blocks.
    Blocks,
    /// A window's meetings, and all else that it sends.
    Window,
    Letters,
}

impl Stream {
    pub fn of(self, context: u64) -> u64 {
        ContextId::of_lane(context).part([self as u64, 0]).lane(Lane::Check)
    }

    /// The same source and tag, in this stream.
    pub fn beside(self, message: Envelope) -> Envelope {
        Envelope { context: self.of(message.context), ..message }
    }
}

/// It arrives whole before any later message on the same route, and needs no receive.
pub(super) fn send(Route { endpoint, peer, envelope }: Route, bytes: &[u8]) {
    let engine = &mut endpoint.lock().engine;
    if let Some(id) = engine.send_owned(peer, envelope, Buffer::from_bytes(bytes), Manner::Unasked) {
        engine.entry(id).detach();
    }
}

pub(super) fn envelope(context: u64, source: usize, tag: i32) -> Envelope {
    Envelope { context, source: source as i32, tag }
}
