//! What UCX calls. It does so only within a call of ours, mostly `ucp_worker_progress`.

use std::cell::{Cell, RefCell};
use std::ptr::NonNull;

use super::abi::*;
use crate::adapter::driver::{Event, Route};
use crate::adapter::foreign::Any;

type Reporter = NonNull<dyn FnMut(Event)>;

/// Where the callbacks leave their news.
pub struct Inbox {
    pub library: Library,
    /// Set during a poll, so that a datagram is read where it lies.
    pub report: Cell<Option<Reporter>>,
    pub news: RefCell<Vec<News>>,
}

pub enum News {
    /// Outside a poll.
    Received(Vec<u8>),
    Ended(Box<Ticket>, Status),
    /// Of this endpoint.
    Broken(Any, Status),
}

/// What is to be reported.
#[derive(Clone, Copy)]
pub enum Ending {
    Sent,
    Operation { id: usize, len: usize },
}

/// Goes with a request, until its callback.
pub struct Ticket {
    pub inbox: *const Inbox,
    pub route: Route,
    /// A flush has several.
    pub endings: Vec<Ending>,
    /// UCX completes a request once its memory is free again. These endings wait until the data has left.
    pub needs_flush: bool,
    /// A datagram's.
    pub bytes: Vec<u8>,
}

/// # Safety
/// `inbox` is one, and the rest is as UCX gives it.
pub unsafe extern "C" fn on_datagram(
    inbox: Any,
    _header: Any,
    _header_len: usize,
    data: *const u8,
    len: usize,
    details: *const ucp_am_recv_param_t,
) -> Status {
    // SAFETY: as promised. A reporter is set only while it lives and nothing else uses it.
    unsafe {
        let inbox = &*inbox.cast::<Inbox>();
        // No rank sends these.
        if len > 0 && (*details).recv_attr & UCP_AM_RECV_ATTR_FLAG_RNDV == 0 {
            let datagram = std::slice::from_raw_parts(data, len);
            match inbox.report.get() {
                Some(mut report) => report.as_mut()(Event::Received(datagram)),
                None => inbox.news.borrow_mut().push(News::Received(datagram.into())),
            }
        }
    }
    UCS_OK
}

/// # Safety
/// `ticket` is a box that was given up for this request, and its inbox lives.
pub unsafe extern "C" fn on_end(request: Any, status: Status, ticket: Any) {
    // SAFETY: as promised.
    unsafe {
        let ticket = Box::from_raw(ticket.cast::<Ticket>());
        let inbox = &*ticket.inbox;
        (inbox.library.ucp_request_free)(request);
        inbox.news.borrow_mut().push(News::Ended(ticket, status));
    }
}

/// # Safety
/// As for [`on_end`].
pub unsafe extern "C" fn on_received(request: Any, status: Status, info: *const ucp_tag_recv_info_t, ticket: Any) {
    // SAFETY: as promised. There is information if the status is good.
    unsafe {
        if let (UCS_OK, [Ending::Operation { len, .. }]) = (status, &mut (&mut (*ticket.cast::<Ticket>()).endings)[..])
        {
            *len = (*info).length;
        }
        on_end(request, status, ticket);
    }
}

/// # Safety
/// `inbox` is one.
pub unsafe extern "C" fn on_error(inbox: Any, endpoint: Any, status: Status) {
    // SAFETY: as promised.
    unsafe { &*inbox.cast::<Inbox>() }.news.borrow_mut().push(News::Broken(endpoint, status));
}
