//! Which endpoints a communicator uses. All members pick alike, from its context id.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};

use super::Comm;
use crate::error::Result;
use crate::progress::{Activity, Endpoint, Persistent};
use crate::request::{Request, Requests};

/// Both endpoints are found at their first use, so that making a communicator needs none.
#[derive(Default)]
pub(super) struct Placement {
    home: OnceLock<&'static Endpoint>,
    /// `home`, unless messages are dealt out by their tags.
    of_messages: OnceLock<&'static Endpoint>,
    deals_by_tag: AtomicBool,
}

impl Comm {
    /// The one for all but the program's point-to-point messages.
    #[inline]
    pub fn endpoint(&self) -> &'static Endpoint {
        let place = || if self.may_use_any_endpoint() { self.context.place() as usize } else { 0 };
        self.placement.home.get_or_init(|| self.runtime.progress.endpoint(place()))
    }

    #[inline(always)]
    pub(crate) fn endpoint_for(&self, tag: i32) -> &'static Endpoint {
        self.placement.of_messages.get().map_or_else(|| self.find_endpoint_for(tag), |endpoint| *endpoint)
    }

    #[cold]
    #[inline(never)]
    fn find_endpoint_for(&self, tag: i32) -> &'static Endpoint {
        match self.deals_by_tag() {
            true => self.runtime.progress.endpoint((self.context.place() as usize).wrapping_add(tag as usize)),
            false => self.placement.of_messages.get_or_init(|| self.endpoint()),
        }
    }

    pub(crate) fn may_use_any_endpoint(&self) -> bool {
        let mut members = self.group.peers().chain(self.addressed.peers());
        self.runtime.progress.endpoint_count() > 1 && members.all(|peer| self.process().shares_segment(peer))
    }

    /// All members must do this before the first message, and none may ever receive with any tag.
    pub(crate) fn deal_by_tag(&self) {
        self.placement.deals_by_tag.store(true, Relaxed);
    }

    pub(crate) fn deals_by_tag(&self) -> bool {
        self.placement.deals_by_tag.load(Relaxed)
    }

    /// Polls an operation of several steps in place.
    #[inline]
    pub fn block_on<F: Future>(&self, future: F) -> F::Output {
        self.endpoint().block_on(future)
    }

    /// For adding the request of a message, whose errors are raised here.
    #[inline(always)]
    pub(crate) fn requests(self: &Arc<Self>) -> &'static Requests {
        if !self.ownership.is_kept() {
            self.own_requests();
        }
        &self.runtime.requests
    }

    #[cold]
    #[inline(never)]
    fn own_requests(self: &Arc<Self>) {
        self.runtime.requests.keep_owner(self.context, &self.ownership, self.clone());
    }

    /// For when the program gives up its handle.
    #[inline]
    pub fn disown_requests(&self) {
        self.runtime.requests.release_owner(self.context, &self.ownership);
    }

    #[inline]
    pub fn request(&self, activity: Activity) -> Result<Request> {
        self.runtime.requests.add(self.endpoint(), activity)
    }

    pub(crate) fn persistent_request(&self, persistent: Arc<dyn Persistent>) -> Result<Request> {
        self.runtime.requests.add_persistent(self.endpoint(), persistent)
    }
}
