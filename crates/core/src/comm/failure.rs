//! What a communicator shows of failures and revocations.

use std::sync::Arc;

use ferry_engine::{Fault, Obstacle, Peer};

use super::Comm;
use crate::context::Lane;
use crate::error::Result;
use crate::failure::both;
use crate::group::Group;

impl Comm {
    /// The members of both groups.
    pub(crate) fn everyone(&self) -> Arc<Group> {
        both(self.group(), self.remote_group())
    }

    /// Fails where a collective call would: the communicator is revoked, or a member is known to have failed.
    #[inline(always)]
    pub fn check_intact(&self) -> Result<()> {
        if self.runtime.failures.have_occurred() { self.check_bar(Lane::Collective) } else { Ok(()) }
    }

    /// For calls that send nothing, and so would not find out.
    #[inline]
    pub(crate) fn check_unrevoked(&self) -> Result<()> {
        if self.runtime.failures.have_occurred() { self.check_bar(Lane::PointToPoint) } else { Ok(()) }
    }

    #[inline(never)]
    pub(crate) fn check_bar(&self, lane: Lane) -> Result<()> {
        self.bar_on(lane).map_or(Ok(()), |obstacle| Err(Fault::from(obstacle).into()))
    }

    #[inline(always)]
    pub(crate) fn bar_on(&self, lane: Lane) -> Option<Obstacle> {
        let look = || ferry_os::out_of_line(|| self.endpoint().lock().engine.bar_on(self.context().lane(lane)));
        self.runtime.failures.have_occurred().then(look)?
    }

    pub fn revoke(&self) {
        self.runtime.failures.revoke(self.context(), &self.everyone());
    }

    /// News of failures comes to the first endpoint.
    fn advance_with_news(&self) {
        self.runtime.progress.first_endpoint().advance_politely();
    }

    pub fn is_revoked(&self) -> bool {
        self.advance_with_news();
        self.check_bar(Lane::PointToPoint).is_err()
    }

    /// The members that are known to have failed, in the order in which they did.
    pub fn failed_members(&self) -> Arc<Group> {
        self.advance_with_news();
        self.group.with_members(self.failed_peers())
    }

    pub fn acknowledged_members(&self) -> Arc<Group> {
        self.group.with_members(self.acknowledged_peers())
    }

    /// Acknowledges the first `count` failed members. Returns how many are acknowledged now.
    pub fn acknowledge(&self, count: usize) -> usize {
        self.endpoint().advance();
        self.health.roster.as_ref().map_or(0, |roster| self.runtime.failures.lock().acknowledge(roster, count))
    }

    pub(crate) fn failed_peers(&self) -> Vec<Peer> {
        self.health.roster.as_ref().map(|roster| self.runtime.failures.lock().failed_in(roster)).unwrap_or_default()
    }

    pub(crate) fn acknowledged_peers(&self) -> Vec<Peer> {
        let count = self.health.roster.as_ref().map_or(0, |roster| roster.acknowledged());
        self.failed_peers().into_iter().take(count).collect()
    }
}
