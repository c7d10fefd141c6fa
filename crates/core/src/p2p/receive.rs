//! Receiving, in every form.

use std::sync::Arc;

use ferry_datatype::{Buffer, Loan};
use ferry_engine::{Arrival, Envelope};

use super::Selector;
use crate::comm::Comm;
use crate::error::Result;
use crate::progress::{Activity, Endpoint, LARGE_RECEIVE, Role};
use crate::request::Request;
use crate::status::{Completion, Status};

/// How often a blocking receive looks at its one sender before it attends to everything else: a few microseconds.
const LOOKS: u32 = 500;

#[inline(always)]
pub fn receive(selector: Option<Selector>, mut into: Loan<'_>) -> Completion {
    let Some(Selector { endpoint, peer, pattern }) = selector else { return Status::FROM_NULL.into() };
    for _ in 0..LOOKS {
        let arrival = endpoint.lock().engine.receive_at_once(peer, pattern, into.target());
        match arrival {
            Arrival::Delivered(outcome) => return Status::of_message(outcome.source, outcome.tag, outcome.len).into(),
            Arrival::NotYet if !endpoint.must_share() => {}
            Arrival::NotYet | Arrival::MustPost => break,
        }
    }
    std::hint::cold_path();
    post_and_wait(endpoint, pattern, into.keep())
}

#[inline(never)]
fn post_and_wait(endpoint: &'static Endpoint, pattern: Envelope, into: Buffer) -> Completion {
    endpoint.receive_owned(pattern, into).wait().into()
}

impl Comm {
    #[inline(always)]
    pub fn request_receive(self: &Arc<Self>, selector: Option<Selector>, into: Loan<'_>) -> Result<Request> {
        let Some(Selector { endpoint, peer, pattern }) = selector else { return self.request(Activity::FromNull) };
        self.requests().add_with(
            endpoint,
            Role::Message,
            #[inline(always)]
            |local| {
                expect_offer(endpoint, into.source().len());
                local.receive(peer, pattern, into)
            },
        )
    }

    pub fn persistent_receive(self: &Arc<Self>, selector: Option<Selector>, into: Loan<'_>) -> Result<Request> {
        let Some(Selector { endpoint, pattern, .. }) = selector else {
            return self.persistent_request(Arc::new(|| Ok(Activity::FromNull)));
        };
        self.requests()
            .add_with(endpoint, Role::PersistentReceive, |local| local.engine.prepare_receive(pattern, into.keep()))
    }
}

/// The sender of a large message waits for this process, which may be computing by then.
#[inline(always)]
pub(super) fn expect_offer(endpoint: &Endpoint, room: usize) {
    if room > LARGE_RECEIVE {
        endpoint.progress.want_background();
    }
}
