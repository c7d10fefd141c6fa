//! Receiving, in every form.

use std::sync::Arc;

use ferry_datatype::Loan;
use ferry_engine::Arrival;
use ferry_os::out_of_line;

use super::Selector;
use crate::comm::Comm;
use crate::error::Result;
use crate::progress::{Activity, Endpoint, LARGE_RECEIVE, Role};
use crate::request::Request;
use crate::status::{Completion, Status};

/// How often a blocking receive peeks for its message before it attends to everything else: a few microseconds.
const LOOKS: u32 = 500;

/// Gives the completion to `report`.
#[inline(always)]
pub fn receive<R>(selector: Option<Selector>, mut into: Loan<'_>, report: impl FnOnce(Completion) -> R) -> R {
    let Some(selector) = selector else { return out_of_line(move || report(Status::FROM_NULL.into())) };
    match selector.receive_at_once(&mut into) {
        Ok(status) => report(status.into()),
        Err(may_come) => out_of_line(move || report(selector.await_message(into, may_come))),
    }
}

impl Selector {
    /// The error tells whether another look may do.
    #[inline(always)]
    fn receive_at_once(self, into: &mut Loan<'_>) -> Result<Status, bool> {
        status_of(self.endpoint.lock().engine.receive_at_once(self.sender(), self.pattern, into.target()))
    }

    #[inline(never)]
    fn await_message(self, mut into: Loan<'_>, may_come: bool) -> Completion {
        match may_come.then(|| self.keep_looking(|| self.receive_at_once(&mut into))).flatten() {
            Some(status) => status.into(),
            None => self.endpoint.receive_owned(self.pattern, into.keep()).wait().into(),
        }
    }

    #[inline(always)]
    pub(super) fn keep_looking(self, mut look: impl FnMut() -> Result<Status, bool>) -> Option<Status> {
        for _ in (0..LOOKS).take_while(|_| !self.endpoint.must_share()) {
            match look() {
                Err(true) => {}
                ended => return ended.ok(),
            }
        }
        None
    }
}

#[inline(always)]
pub(super) fn status_of(arrival: Arrival) -> Result<Status, bool> {
    match arrival {
        Arrival::Delivered(outcome) => Ok(Status::of_message(outcome.source, outcome.tag, outcome.len)),
        arrival => Err(matches!(arrival, Arrival::NotYet)),
    }
}

impl Comm {
    #[inline(always)]
    pub fn request_receive(self: &Arc<Self>, selector: Option<Selector>, into: Loan<'_>) -> Result<Request> {
        let Some(Selector { endpoint, pattern, .. }) = selector else { return self.request(Activity::FromNull) };
        self.requests().add_with(
            endpoint,
            Role::Message,
            #[inline(always)]
            |local| {
                expect_offer(endpoint, into.source().len());
                local.engine.receive(pattern, into.keep(), None)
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
