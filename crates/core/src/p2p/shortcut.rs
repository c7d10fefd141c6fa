//! Short messages in few instructions, on the thread that has the engine's lock to itself.
//!
//! Each gives `None`, with nothing done, for anything else. `send.rs` and `receive.rs` then take the call.

use std::sync::Arc;

use ferry_datatype::{Bytes, Datatype};
use ferry_engine::{Direct, Envelope, Peer};

use crate::comm::{Comm, Lane};
use crate::progress::{Local, locked_if_alone};
use crate::request::{Activity, Request};
use crate::runtime;
use crate::status::Status;

/// Long enough for an answer from any core. The general receive then goes on looking.
const LOOKS: u32 = 300;

impl Comm {
    /// The process of rank `other`, and the envelope of a message from rank `source`.
    #[inline(always)]
    fn plain_route(&self, other: usize, source: usize, tag: usize) -> Option<(Peer, Envelope)> {
        let (context, group) = (self.context().lane(Lane::PointToPoint), self.addressed());
        let envelope = Envelope { context, source: source as i32, tag: tag.try_into().ok()? };
        (other < group.size()).then(|| (group.peer(other), envelope))
    }

    #[inline(always)]
    pub fn try_send(&self, dest: usize, tag: usize, data: Bytes<'_>) -> Option<()> {
        let (peer, envelope) = self.plain_route(dest, self.rank(), tag)?;
        locked_if_alone(
            #[inline(always)]
            |local| local.engine.try_send(peer, envelope, data),
        )
    }

    #[inline(always)]
    pub fn try_request_send(&self, dest: usize, tag: usize, data: Bytes<'_>) -> Option<Request> {
        let (peer, envelope) = self.plain_route(dest, self.rank(), tag)?;
        locked_if_alone(
            #[inline(always)]
            |Local { engine, requests, .. }| {
                requests.try_insert(
                    #[inline(always)]
                    || engine.try_send(peer, envelope, data).map(|()| Activity::Done),
                )
            },
        )
    }

    #[inline(always)]
    pub fn try_receive(&self, source: usize, tag: usize, into: Bytes<'_>) -> Option<Status> {
        let (peer, pattern) = self.plain_route(source, source, tag)?;
        for _ in 0..LOOKS {
            match locked_if_alone(
                #[inline(always)]
                |local| Some(local.engine.receive_direct(peer, pattern, into)),
            )? {
                Direct::Done { len, .. } => return Some(Status::of_message(pattern.source, pattern.tag, len)),
                Direct::Retry if !runtime::is_crowded() => {}
                Direct::Retry | Direct::Post => break,
            }
        }
        None
    }

    /// A message that is already there needs no posted receive.
    #[inline(always)]
    pub fn try_request_receive(
        self: &Arc<Self>,
        source: usize,
        tag: usize,
        into: Bytes<'static>,
        count: usize,
        datatype: &Datatype,
    ) -> Option<Request> {
        let (peer, pattern) = self.plain_route(source, source, tag)?;
        locked_if_alone(
            #[inline(always)]
            |Local { engine, requests, .. }| {
                requests.try_insert(
                    #[inline(always)]
                    || {
                        engine.catch_up_with(peer);
                        Some(match engine.receive_direct(peer, pattern, into) {
                            Direct::Done { len, .. } => {
                                Activity::Received { source: pattern.source, tag: pattern.tag, len }
                            }
                            _ => Activity::Transfer(
                                engine.receive(pattern, into.into_items(count, datatype), None),
                                self.clone(),
                            ),
                        })
                    },
                )
            },
        )
    }
}
