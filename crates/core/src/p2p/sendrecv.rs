//! A send and a receive in one call.

use std::sync::Arc;

use ferry_datatype::Buffer;

use super::{Route, Selector, Transfer};
use crate::comm::Comm;
use crate::request::Activity;
use crate::status::{Completion, Status};
use crate::task;

impl Comm {
    #[inline]
    pub fn sendrecv(
        &self,
        route: Option<Route>,
        data: &Buffer,
        selector: Option<Selector>,
        into: &Buffer,
    ) -> Completion {
        let send = route.map(|route| Transfer::send(route, data));
        let received = self.receive(selector, into);
        with_send(received, send.map(|send| send.wait().into()))
    }

    pub fn start_sendrecv(
        self: &Arc<Self>,
        route: Option<Route>,
        data: &Buffer,
        selector: Option<Selector>,
        into: Buffer,
    ) -> Activity {
        let receive = selector.map(|selector| Transfer::receive(selector.pattern, into, None));
        let (send, comm) = (route.map(|route| Transfer::send(route, data)), self.clone());
        task::spawn(async move {
            let received = if let Some(receive) = receive { receive.await.into() } else { Status::FROM_NULL.into() };
            let both = with_send(received, if let Some(send) = send { Some(send.await.into()) } else { None });
            Completion { error: both.error.map(|error| error.raised_on(comm)), ..both }
        })
        .into()
    }
}

#[inline]
fn with_send(received: Completion, sent: Option<Completion>) -> Completion {
    Completion { error: received.error.or(sent.and_then(|sent| sent.error)), ..received }
}
