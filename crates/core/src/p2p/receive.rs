//! Receiving, in every form.

use std::sync::Arc;

use ferry_datatype::Buffer;
use ferry_engine::{Direct, Envelope};

use super::{Selector, Transfer};
use crate::background;
use crate::comm::Comm;
use crate::error::Result;
use crate::progress::{Local, locked, must_share};
use crate::request::{Activity, Request};
use crate::status::{Completion, Status};

/// How often a blocking receive looks at its one sender before it attends to everything else: a few microseconds.
const DIRECT_LOOKS: u32 = 1000;

impl Comm {
    #[inline(always)]
    pub fn receive(&self, selector: Option<Selector>, into: &Buffer) -> Completion {
        let Some(Selector { peer, pattern }) = selector else { return Status::FROM_NULL.into() };
        if let Some(peer) = peer {
            for look in 0..DIRECT_LOOKS {
                match locked(
                    #[inline(always)]
                    |local| local.engine.receive_direct(peer, pattern, into),
                ) {
                    Direct::Done { tag, len } => return Status::of_message(pattern.source, tag, len).into(),
                    Direct::Retry if look > 0 || !must_share() => {}
                    Direct::Retry | Direct::Post => break,
                }
            }
        }
        post_and_wait(pattern, into)
    }

    #[inline(always)]
    pub fn request_receive(self: &Arc<Self>, selector: Option<Selector>, into: &Buffer) -> Result<Request> {
        let Some(Selector { pattern, .. }) = selector else { return Request::new(Activity::FromNull) };
        locked(
            #[inline(always)]
            move |Local { engine, requests, .. }| {
                requests.insert(
                    #[inline(always)]
                    move || {
                        expect_offer(into);
                        Some(Activity::Transfer(engine.receive(pattern, into.clone(), None), self.clone()))
                    },
                )
            },
        )
    }

    fn start_receive(self: &Arc<Self>, selector: Option<Selector>, into: Buffer) -> Activity {
        let Some(Selector { pattern, .. }) = selector else { return Activity::FromNull };
        let id = locked(|local| {
            expect_offer(&into);
            local.engine.receive(pattern, into, None)
        });
        Activity::Transfer(id, self.clone())
    }

    pub fn persistent_receive(self: &Arc<Self>, selector: Option<Selector>, into: Buffer) -> Result<Request> {
        let comm = self.clone();
        Request::persistent(Arc::new(move || Ok(comm.start_receive(selector, into.clone()))))
    }
}

/// The sender of a large message waits for this process, which may be computing by then.
#[inline(always)]
pub(super) fn expect_offer(into: &Buffer) {
    if into.len() > background::LARGE_RECEIVE {
        background::wanted();
    }
}

#[inline(never)]
fn post_and_wait(pattern: Envelope, into: &Buffer) -> Completion {
    Transfer::receive(pattern, into.clone(), None).wait().into()
}
